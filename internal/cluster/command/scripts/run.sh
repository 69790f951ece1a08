# shellcheck shell=sh
# Usage: TOKEN HEARTBEAT_SECONDS ENV_COUNT WORKDIR FRAMED PROGRAM ARGUMENT...
#
# Runs a program, and reports in marks within its output that it started, that each stream ended,
# and its exit code. Standard input begins with ENV_COUNT lines of NAME=VALUE, escaped for %b.
# The rest is the program's, unless HEARTBEAT_SECONDS is empty: then it has none.
# Unless FRAMED is empty, a line with unframe.sh comes first, and says in a mark how the rest is to come.
# Only shell.sh sets kstar_check and kstar_detach.
kstar_token=$1 kstar_period=$2 kstar_count=$3 kstar_dir=$4 kstar_framed=$5
shift 5

# One short write, so that no other output can land inside it.
mark() { printf '\036%s%s\036' "$kstar_token" "$1"; }

refuse() {
	mark "$1" >&4
	exit 125
}

# Unread input holds up the client's pings, so signs of life must come from this side.
# The trap collects its sleep, because a container's first process may never reap an orphan.
heartbeat() {
	trap 'kill -9 $!; wait; exit' USR1
	command -v sleep || return
	while kill -0 $$ && mark beat >&4; do
		sleep "$kstar_period" &
		wait $!
	done
}

program() {
	trap - HUP INT TERM
	[ -z "$kstar_framed" ] || await_input
	# A new PATH is for what a script runs, not for the shell that runs the script.
	if [ "$kstar_count" -gt 0 ] && [ "$1" = sh ]; then
		shift
		set -- "$(command -v sh)" "$@"
	fi
	while [ "$kstar_count" -gt 0 ]; do
		IFS= read -r kstar_line || refuse env
		kstar_line=$(printf '%b.' "$kstar_line")
		command export "${kstar_line%.}" || refuse env
		kstar_count=$((kstar_count - 1))
	done
	[ -n "$kstar_period" ] || exec </dev/null
	"${kstar_check:-:}" "$1"
	exec ${kstar_detach:+"$kstar_detach"} "$@" 2>&5 3>&- 4>&- 5>&- 6>&-
}

# A stream has ended when every process has closed it, background children too. Only a reader can
# tell. It also keeps the real stream open: containerd cuts stdin as soon as either one closes.
forward() { cat && mark end; }

# Input that arrives after this script has exited can reset the connection and destroy the marks.
# So read to its end, which the client sends at the latest when it sees the last mark. That holds
# for input with only variables too, except in a session (kstar_check), where the next request follows.
supervise() {
	kstar_code=$({ { {
		(program "$@")
		echo $? >&6
	} | forward >&3; } 5>&1 | forward >&4; } 6>&1)
	mark "exit $kstar_code" >&4
	if [ -n "$kstar_period" ] || { [ "$kstar_count" -gt 0 ] && [ -z "$kstar_check" ]; }; then cat; fi
	return "${kstar_code:-125}"
}

# 3 and 4 are the real outputs. The shell's own remarks, such as "Killed", go nowhere.
exec 3>&1 4>&2 >/dev/null 2>&1
command -v cat || refuse cat
[ -z "$kstar_dir" ] || cd "$kstar_dir" || refuse workdir
# A program that signals its whole process group must not take the messenger with it.
trap '' HUP INT TERM
mark start >&3
mark start >&4
if [ -n "$kstar_framed" ]; then
	read -r kstar_line || exit 125
	eval "$(printf %b "$kstar_line")"
fi
if [ -n "$kstar_period" ]; then heartbeat & fi
if [ -n "$kstar_framed" ]; then unframe | supervise "$@"; else supervise "$@"; fi
kstar_code=$?
[ -z "$kstar_period" ] || kill -USR1 $!
wait
exit "$kstar_code"
