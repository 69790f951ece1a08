# shellcheck shell=sh
# Usage: NAME= SECONDS
#
# Keeps a debug container running for that long, or until close.sh signals it.
trap 'kill $!; wait; exit 0' TERM
sleep "$2" &
wait $!
