// Package models has only tests. They run waits against random histories of a simulated cluster, over
// connections that are cut at random, and check each outcome against the states that the server really had.
package models
