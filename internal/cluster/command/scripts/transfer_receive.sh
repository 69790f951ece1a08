# shellcheck shell=sh disable=SC2154 # transfer.sh comes first, and sets path.
# The verbs write, put and unpack fill NAME with standard input, and move that to PATH once it is known to be whole:
# the end of a cut input looks like any other. For unpack it is an archive of "tree", and then "whole".
#
# A file that is replaced keeps its owner. write gives it MODE, or leaves it its own. Under put and unpack it
# gains no right to read or write. Where the owner cannot be given to a new file, the old one is written in place.
verb=$1 name=$3 size=$4 mode=$5 in_place=

# stage FOLDER. A write to an output that has gone must not prevent the cleaning up.
stage() {
	need mkdir mv rm
	[ -d "$1/" ] || mkdir -p "$1" || exit 3
	partial=$1/$name
	trap '' PIPE
	trap 'rm -rf "$partial" "$partial.old"' EXIT
	trap 'exit 1' HUP INT TERM
	umask 077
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
	in_place=1
}

# overwrite NEW OLD puts the old content back if the new does not fit.
overwrite() {
	trap '' HUP INT TERM
	cat "$2" >"$partial.old" || exit
	if ! cat "$1" >"$2"; then
		rm -f "$1"
		cat "$partial.old" >"$2" || refuse 1 "$2 is left incomplete"
		exit 1
	fi
	printf '%s belongs to %s, so it was written in place, and keeps the mode %s\n' "$2" "$owner" "$old" >&2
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
		if ! keep_owner "$partial" "$path"; then
			allow_in_place "$path" "${mode:+0}${mode:-$old}"
			overwrite "$partial" "$path"
			return
		fi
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
	[ -w "${2%/*}" ] || { [ -f "$2" ] && [ -f "$1" ] && ! keep_owner "$1" "$2"; } || refuse 1 "${2%/*}: Permission denied"
	exists "$2" || return 0
	case $mounts in *"|$real${2#"$path"}|"*) refuse 4 "$2: it is mounted by itself" ;; esac
	if is_folder "$1" || is_folder "$2"; then refuse 4 "$2: it is a folder on only one side"; fi
	if [ -L "$1" ]; then
		[ "$(readlink "$1")" = "$(readlink "$2")" ] || printf '%s is replaced by a link\n' "$2" >&2
		return 0
	fi
	[ ! -L "$2" ] || refuse 4 "$2: it is a link on only one side"
	[ -f "$2" ] || refuse 4 "$2: it is a regular file on only one side"
	keep_owner "$1" "$2" || allow_in_place "$2" "$new"
	limit "$new"
	[ "0$limited" = "$new" ] || chmod "$limited" "$1"
}

place() {
	if [ -n "$in_place" ] && [ ! -L "$1" ] && [ -f "$2" ] && ! keep_owner "$1" "$2"; then
		overwrite "$1" "$2"
	else
		# mv would follow a link to a folder.
		{ [ ! -d "$2" ] || rm -f "$2"; } && mv -f "$1" "$2"
	fi
}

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
		real=$(cd "$path" && pwd -P)
		real=${real%/}
		mounts=$({ while read -r _ _ _ _ point _; do printf '|%b|' "$point"; done </proc/self/mountinfo; } 2>/dev/null)
		merge prepare "$partial/tree" "$path"
		(merge place "$partial/tree" "$path") || refuse 1 "other files may have been replaced"
	else
		mv "$partial/tree" "$path"
	fi
}

need stat chmod
if [ "$verb" = unpack ]; then unpack; else put; fi
