# shellcheck shell=sh disable=SC2034 # run.sh reads kstar_framed
# The part of run.sh that takes framed input. It comes as a line of the wrapper's input, and not in
# the URL, whose length proxies limit.
#
# A frame is a line with a length, and then so many bytes. The line "end" says that there are no more.
# The client sends another line once it has the exit code, so input that ends without one is a hang-up.

# Only the wrapper's own processes have the real stderr as 4.
# shellcheck disable=SC3013 # whether this shell has -ef is tried below
is_wrapper() { [ "/proc/$1/fd/4" -ef /proc/self/fd/4 ]; }

# The program calls this before it starts. The client answers the mark with a line, so the input
# cannot have been cut while kill_program would still have taken this process for the wrapper's.
await_input() {
	exec 4>&5
	mark "framed $$" >&4
	read -r kstar_line || exit
}

# Usage: await_stop PID
# Waits until a process that was sent SIGSTOP no longer runs. The kernel first completes a fork that is under way,
# and kill_program must find that child. It gives up on a process that keeps running, as under a debugger.
await_stop() {
	kstar_tries=0
	while [ $kstar_tries -lt 20000 ] && read -r kstar_line <"/proc/$1/stat"; do
		case ${kstar_line##*") "} in R*) ;; *) return ;; esac
		kstar_tries=$((kstar_tries + 1))
	done
}

# Kills the rest of this session, and all that descends from it. Each is stopped when it is found, so
# that none can start another, or act on the end of another.
kill_program() {
	kstar_known=" $$ " kstar_before='' kstar_victims=''
	while [ "$kstar_known" != "$kstar_before" ]; do
		kstar_before=$kstar_known
		for kstar_file in /proc/[0-9]*; do
			kstar_pid=${kstar_file##*/}
			case $kstar_known in *" $kstar_pid "*) continue ;; esac
			read -r kstar_line <"$kstar_file/stat" || continue
			# shellcheck disable=SC2086
			set -- ${kstar_line##*") "}
			case $kstar_known in *" $2 "*) ;; *) [ "$4" = $$ ] || continue ;; esac
			kstar_known="$kstar_known$kstar_pid "
			is_wrapper "$kstar_pid" && continue
			kill -STOP "$kstar_pid" && await_stop "$kstar_pid"
			kstar_victims="$kstar_victims $kstar_pid"
		done
	done
	# shellcheck disable=SC2086
	kill -9 $kstar_victims
}

# A cut looks like the end of the input. So the pipe to the program stays open until the client
# has said that this is the end, or the program is dead.
unframe() {
	while read -r kstar_size; do
		if [ "$kstar_size" = end ]; then
			exec >/dev/null
			read -r kstar_line && exec cat
			hang_up
			return
		fi
		dd iflag=fullblock bs="$kstar_size" count=1 || break
	done
	kill_program
	exec >/dev/null
	hang_up
}

if ! { is_wrapper $$ && dd iflag=fullblock count=0 </dev/null; }; then
	kstar_framed=
	mark unframed >&4
fi
