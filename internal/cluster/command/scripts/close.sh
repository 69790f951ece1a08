# shellcheck shell=sh
# Usage: NAME
#
# Ends the session.sh of that name. It shares its process numbers with the container that it looks
# into, and may have no folder to leave its own in, so it is found by its command line.
for process in /proc/[0-9]*; do
	case $(cat "$process/cmdline") in
	*kstar-session"$1"=*) kill "${process##*/}" && found=1 ;;
	esac
done 2>/dev/null
[ "$found" ]
