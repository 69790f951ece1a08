# shellcheck shell=sh
# Usage: VERB PATH NAME SIZE MODE EXCLUDE...
#
# This is the start of transfer_send.sh and of transfer_receive.sh.
#
# PATH is escaped for %b, as the exec API takes only UTF-8. It begins with / or ./ and has no / at its end.
# Exit codes: 3 if PATH cannot be reached, 4 if it is of the wrong type, 5 if the input was not whole,
# 6 if the file has changed, 7 if tar has passed over entries, 8 if an owner cannot be kept, 127 if a program is missing.
path=$(printf '%b.' "$2")
path=${path%.}
# GNU tar would read a backslash in a name as an escape.
export LC_ALL=C TAR_OPTIONS=--no-unquote
unset CDPATH

refuse() {
	printf '%s\n' "$2" >&2
	exit "$1"
}

need() { for tool; do command -v "$tool" >/dev/null || refuse 127 "$tool"; done; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }

# Below another container's root, a link to an absolute path would lead back into this one.
above=$path
while [ "${above#/proc/*/root/}" != "$above" ]; do
	case $(readlink "$above" 2>/dev/null) in
	/*) refuse 4 "$above is a link to $(readlink "$above"), which here would mean the debug container's: name that path below the root" ;;
	esac
	above=${above%/*}
done
