//go:build !linux

package files

import "os"

// keepACL does nothing, as only Linux shows an access control list as an attribute.
func keepACL(*os.File, string) error { return nil }
