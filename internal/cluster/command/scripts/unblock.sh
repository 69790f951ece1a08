# shellcheck shell=sh
# Usage: PID TOKEN
#
# Ends the writers of the run.sh with that process number and token, for a client that has gone. The wrapper
# cannot see that by itself while the end of its input stands behind more than the program will read.
case $(cat "/proc/$1/environ") in
*"$2"*) end_holders "/proc/$1/fd/8" 9 ;;
esac
