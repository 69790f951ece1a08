# shellcheck shell=sh disable=SC2154 # transfer.sh comes first, and sets path.
# The verbs write, put and unpack fill NAME with standard input, and move that to PATH once it is known to be whole:
# the end of a cut input looks like any other. For unpack it is an archive of "tree", and then "whole".
#
# A file that is replaced keeps its owner. write gives it MODE, or leaves it its own. Under put and unpack it
# gains no right to read or write.
verb=$1 name=$3 size=$4 mode=$5

# stage FOLDER. A write to an output that has gone must not prevent the cleaning up.
stage() {
	need mkdir mv rm
	[ -d "$1/" ] || mkdir -p "$1" || exit 3
	partial=$1/$name
	trap '' PIPE
	trap 'rm -rf "$partial"' EXIT
	trap 'exit 1' HUP INT TERM
	umask 077
}

# keep_owner NEW OLD leaves their modes in new and old. It does without a group that it may not give, if that has the
# same rights as everyone else.
keep_owner() {
	# shellcheck disable=SC2046 # They are numbers.
	set -- "$1" "$2" $(stat -c '0%a %u %g' "$1" "$2")
	[ $# = 8 ] || exit 3
	new=$3 old=$6
	[ "$4:$5" = "$7:$8" ] || chown "$7:$8" "$1" 2>/dev/null ||
		{ [ "$4" = "$7" ] && [ $((old >> 3 & 7)) = $((old & 7)) ]; } ||
		refuse 8 "$2: its owner, $7:$8, cannot be kept"
}

# limit MODE sets limited to what is left of MODE in place of $old, as LimitMode does in Go.
limit() {
	limited=$(($1 & (old | (old & 0444) >> 2)))
	limited=$((limited >> 6 & 7))$((limited >> 3 & 7))$((limited & 7))
}

put() {
	[ ! -L "$path" ] || refuse 4 "it is a link"
	[ ! -d "$path" ] || refuse 4 "it is a folder"
	[ -f "$path" ] || [ ! -e "$path" ] || refuse 4 "it is no regular file"
	stage "${path%/*}"
	cat >"$partial" || exit
	[ "$(stat -c %s "$partial")" = "$size" ] || exit 5
	limited=${mode:-644}
	if [ -e "$path" ]; then
		keep_owner "$partial" "$path"
		if [ "$verb" = put ]; then limit "0$mode"; else limited=${mode:-$old}; fi
	fi
	chmod "$limited" "$partial" && mv -f "$partial" "$path"
}

# merge ACTION FROM TO does ACTION for each entry, and enters the folders that both sides have.
merge() {
	for entry in "$2"/* "$2"/.[!.]* "$2"/..?*; do
		if is_folder "$entry" && is_folder "$3/${entry##*/}"; then
			merge "$1" "$entry" "$3/${entry##*/}"
		elif exists "$entry"; then
			"$1" "$entry" "$3/${entry##*/}" || exit
		fi
	done
}

# prepare NEW OLD makes an entry fit to take its place, or says why it may not.
prepare() {
	exists "$2" || return 0
	if is_folder "$1" || is_folder "$2"; then refuse 4 "$2: it is a folder on only one side"; fi
	if [ -L "$1" ]; then
		[ "$(readlink "$1")" = "$(readlink "$2")" ] || printf '%s is replaced by a link\n' "$2" >&2
		return 0
	fi
	[ ! -L "$2" ] || refuse 4 "$2: it is a link on only one side"
	[ -f "$2" ] || refuse 4 "$2: it is a regular file on only one side"
	keep_owner "$1" "$2"
	limit "$new"
	[ "0$limited" = "$new" ] || chmod "$limited" "$1"
}

# mv would follow a link to a folder.
place() { { [ ! -d "$2" ] || rm -f "$2"; } && mv -f "$1" "$2"; }

unpack() {
	need tar
	if [ -d "$path" ]; then
		stage "$path"
	else
		! exists "$path" || refuse 4 "it is no folder"
		stage "${path%/*}"
	fi
	mkdir "$partial" || exit
	(umask 0 && cd "$partial" && tar -xof -) || exit
	[ -e "$partial/whole" ] || exit 5
	if [ -d "$path" ]; then
		merge prepare "$partial/tree" "$path" && merge place "$partial/tree" "$path"
	else
		mv "$partial/tree" "$path"
	fi
}

need stat chmod
if [ "$verb" = unpack ]; then unpack; else put; fi
