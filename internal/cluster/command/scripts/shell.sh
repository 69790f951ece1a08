# shellcheck shell=sh
# Usage: TOKEN RUN_SCRIPT
#
# Serves commands until its input ends. A request is a line with a count, then that many of run.sh's
# arguments, a line each and escaped for %b, then run.sh's lines of variables. Each runs in a subshell,
# so nothing of it is left for the next. The mark "idle", on both streams, asks for a request.
kstar_token=$1 kstar_run=$2

mark() { printf '\036%s%s\036' "$kstar_token" "$1"; }

# run.sh calls this. What cannot be started is left to an exec of its own, which has the words for that.
# shellcheck disable=SC2329
require_program() {
	case $1 in
	*/*) [ -f "$1" ] && [ -x "$1" ] && return ;;
	*)
		kstar_rest=$PATH:
		while [ -n "$kstar_rest" ]; do
			[ -f "${kstar_rest%%:*}/$1" ] && [ -x "${kstar_rest%%:*}/$1" ] && return
			kstar_rest=${kstar_rest#*:}
		done
		;;
	esac
	refuse absent
}

# As under an exec of its own, a command gets a process group to itself, or its "kill 0" would reach
# what earlier ones have left running.
# shellcheck disable=SC2034
kstar_check=require_program kstar_detach=$(command -v setsid)
command -v cat >/dev/null || { mark cat >&2 && exit 125; }
trap : HUP INT TERM
# With its input as 8 and 9 it counts among the writers that hang_up.sh ends.
trap exit USR1
exec 7>&2 2>/dev/null 8<&0 9<&0
while mark idle && mark idle >&7 && read -r kstar_count; do
	set --
	while [ $# -lt "$kstar_count" ]; do
		IFS= read -r kstar_line || exit
		case $kstar_line in
		*\\*) kstar_line=$(printf '%b.' "$kstar_line") && kstar_line=${kstar_line%.} || exit ;;
		esac
		set -- "$@" "$kstar_line"
	done
	kstar_token=$1
	(eval "$kstar_run") 2>&7 7>&- 9<&-
done
