# shellcheck shell=sh disable=SC2154 # run.sh sets kstar_hangup
# The part of run.sh that ends the wrapper when its client has gone.
#
# containerd then neither reads the outputs nor closes them, so whatever writes would block for good.
# It does close standard input, which every process of the wrapper has as descriptor 8. Those that
# write to the real outputs have it as 9 too, and are ended first. What becomes of the program's
# further output depends on ON_HANG_UP:
#
#   drain  a mebibyte of each stream is dropped, so that a program which reports its progress can finish.
#          Then it gets SIGPIPE. The wrapper waits for it, as a container's first process may never reap an orphan.
#   close  it gets SIGPIPE at once. It may never write again, as with tail -f, so the shell that waits
#          for it has the input as 7, and is ended a second later.

# A sleep that SIGUSR1 ends together with its caller, and that leaves no orphan.
pause() {
	trap 'kill -9 $!; wait; exit' USR1
	sleep "$1" &
	wait $!
}

# Usage: end_holders INPUT DESCRIPTOR
# shellcheck disable=SC3013 # a shell without -ef finds no process
end_holders() {
	[ ! -c "$1" ] || return # any process may have a device such as /dev/null open
	for kstar_file in /proc/[0-9]*; do
		[ "$kstar_file/fd/8" -ef "$1" ] && [ "$kstar_file/fd/$2" -ef "$1" ] && kill -USR1 "${kstar_file##*/}"
	done
}

# The first pause lets a wrapper that is just starting get as far as its writers.
hang_up() {
	[ -n "$kstar_hangup" ] || return
	for kstar_n in 9 7; do
		pause 1
		end_holders /proc/self/fd/8 $kstar_n
	done
}
