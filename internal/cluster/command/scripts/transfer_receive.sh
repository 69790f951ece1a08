# shellcheck shell=sh disable=SC2154,SC2034 # transfer.sh comes first, and sets path.
# The verbs write, put and unpack fill NAME with standard input, and move that to PATH once it is known to be whole:
# the end of a cut input looks like any other. For unpack it is an archive of "tree", and then "whole".
#
# A file that is replaced keeps its owner. write gives it MODE, or leaves it its own. Under put and unpack it
# gains no right to read or write. Where the owner cannot be given to a new file, the old one is written in place.
#
# transfer_put.sh or transfer_unpack.sh follows. They all come as the first line of input, as a URL has too little room.
verb=$1 name=$3 size=$4 mode=$5

# stage FOLDER. A write to an output that has gone must not prevent the cleaning up.
stage() {
	need mkdir mv rm
	[ -d "$1/" ] || mkdir -p "$1" || exit 3
	partial=$1/$name
	trap '' PIPE
	trap unstage EXIT
	trap 'exit 1' HUP INT TERM
	umask 077
}

unstage() { rm -rf "$partial" "$partial.old"; }

# A rename over a file that is mounted by itself, such as a subPath, fails. From a debug container it succeeds instead,
# and unmounts the file in the target container.
refuse_if_mounted() {
	if [ ! -L "$1" ] && [ -f "$1" ] && mount_of "$1" && own=$mount && mount_of "${1%/*}/" && [ "$own" != "$mount" ]; then
		refuse 4 "$1: it is mounted by itself"
	fi
}

# mount_of PATH sets mount to the kernel's number for it, or fails if that cannot be read.
mount_of() {
	{
		while read -r key mount; do [ "$key" != mnt_id: ] || return 0; done </proc/self/fdinfo/7
	} 2>/dev/null 7<"$1"
	return 1
}

# keep_owner NEW OLD leaves their modes in new and old. It does without a group that it may not give, if that has the
# same rights as everyone else.
keep_owner() {
	# shellcheck disable=SC2046 # They are numbers.
	set -- "$1" "$2" $(stat -c '0%a %u %g' "$1" "$2")
	[ $# = 8 ] || exit 3
	new=$3 old=$6 owner=$7:$8
	[ "$4:$5" = "$7:$8" ] || chown "$owner" "$1" 2>/dev/null ||
		{ [ "$4" = "$7" ] && [ $((old >> 3 & 7)) = $((old & 7)) ]; }
}

# allow_in_place OLD MODE refuses unless the file can be written and restored, and its mode hides all that MODE would.
allow_in_place() {
	{ [ -r "$1" ] && true >>"$1"; } 2>/dev/null ||
		refuse 8 "$1: its owner, $owner, cannot be kept, and this user may not both read and write it"
	if [ "$verb" = write ]; then unfit=$(((old ^ $2) & 0777)); else unfit=$((old & ~$2 & 044)); fi
	[ "$unfit" = 0 ] || refuse 8 "$1: its owner, $owner, cannot be kept with the mode $2 in place of $old"
}

# overwrite NEW OLD puts the old content back if the new does not fit.
overwrite() {
	trap '' HUP INT TERM
	cat "$2" >"$partial.old" || exit
	if ! cat "$1" >"$2"; then
		rm -f "$1"
		! cat "$partial.old" >"$2" || exit 1
		kept=${partial%.*}.old
		mv "$partial.old" "$kept"
		refuse 1 "$2 is left incomplete, and its old content is in $kept"
	fi
	printf '%s belongs to %s, so it was written in place, and keeps the mode %s\n' "$2" "$owner" "$old" >&2
}

# limit MODE sets limited to what is left of MODE in place of $old, as LimitMode does in Go.
limit() {
	limited=$(($1 & (old | (old & 0444) >> 2)))
	limited=$((limited >> 6 & 7))$((limited >> 3 & 7))$((limited & 7))
}

need stat chmod
