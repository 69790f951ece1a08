# shellcheck shell=sh
# Usage: TOKEN HEARTBEAT_SECONDS ENV_COUNT WORKDIR FRAMED ON_HANG_UP PROGRAM ARGUMENT...
#
# Runs a program, and reports in marks within its output that it started, that each stream ended,
# and its exit code. Standard input begins with ENV_COUNT lines for variables.sh.
# The rest is the program's, unless HEARTBEAT_SECONDS is empty: then it has none.
# Unless FRAMED is empty, a line with unframe.sh comes next, and says in a mark how the rest is to come.
# Unless ON_HANG_UP is empty, the client keeps standard input open for as long as it is there: see hang_up.sh.
# Only shell.sh sets kstar_check and kstar_detach.
# shellcheck disable=SC2034
kstar_token=$1 kstar_period=$2 kstar_count=$3 kstar_dir=$4 kstar_framed=$5 kstar_hangup=$6
shift 6

# One short write, so that no other output can land inside it.
mark() { printf '\036%s%s\036' "$kstar_token" "$1" 9<&8; }

refuse() {
	mark "$1" >&4
	exit 125
}

# Unread input holds up the client's pings, so signs of life must come from this side.
heartbeat() {
	command -v sleep || return
	while pause "$kstar_period"; kill -0 $$; do (mark beat >&4) || return; done
}

# shellcheck disable=SC2329,SC2154 # with_variables calls it, and sets kstar_program
execute() {
	"${kstar_check:-:}" "$kstar_program"
	exec ${kstar_detach:+"$kstar_detach"} "$@" 2>&5 3>&- 4>&- 5>&- 6>&- 7<&- 8<&-
}

program() {
	trap - HUP INT TERM
	[ -z "$kstar_framed" ] || await_input
	[ -n "$kstar_period" ] || exec </dev/null
	with_variables execute "$@"
	refuse env
}

# A stream has ended when every process has closed it, background children too. Only a reader can
# tell. It also keeps the real stream open: containerd cuts stdin as soon as either one closes.
# Its code is 138, that of SIGUSR1, after hang_up, and 141 if the runtime has closed the real stream.
forward() {
	(exec cat 9<&8) && mark end
	kstar_code=$?
	case $kstar_hangup$kstar_code in drain138 | drain141) head -c 1048576 >/dev/null ;; esac
	return $kstar_code
}

# Input that arrives after this script has exited can reset the connection and destroy the marks.
# So read to its end, which the client sends at the latest when it sees the last mark. That holds
# for input with only variables too, unless the client keeps that open.
supervise() {
	if [ -n "$kstar_period" ]; then
		heartbeat 9<&8 &
	elif [ -n "$kstar_hangup" ]; then
		{ read -r kstar_line <&8 || hang_up; } 3>&- 4>&- &
	fi
	if kstar_code=$({ { {
		[ "$kstar_hangup" != close ] || exec 7<&8
		(program "$@")
		echo $? >&6
	} | forward >&3; } 5>&1 | forward >&4; } 6>&1) || [ $? != 138 ]; then
		mark "exit $kstar_code" >&4
		if [ -n "$kstar_period" ] || { [ "$kstar_count" -gt 0 ] && [ -z "$kstar_hangup" ]; }; then cat; fi
		[ -z "$kstar_period$kstar_hangup" ] || kill -USR1 $!
	fi
	wait
	return "${kstar_code:-125}"
}

# 3 and 4 are the real outputs, and 8 the real input. The shell's own remarks, such as "Killed", go nowhere.
exec 3>&1 4>&2 8<&0 >/dev/null 2>&1
command -v cat || refuse cat
[ -z "$kstar_dir" ] || cd "$kstar_dir" || refuse workdir
# A program that signals its whole process group must not take the messenger with it.
trap '' HUP INT TERM
mark start >&3
mark start >&4
read_variables || refuse env
if [ -n "$kstar_framed" ]; then
	read -r kstar_line || exit 125
	eval "$(printf %b "$kstar_line")"
fi
if [ -n "$kstar_framed" ]; then unframe | supervise "$@"; else supervise "$@"; fi
