# shellcheck shell=sh disable=SC2154 # transfer.sh and transfer_receive.sh come first.
# The verb unpack, for a folder.
#
# Where the folder exists, each entry is first moved into a folder NAME.new beside its place. That proves the right and
# the room to write there, on another volume too, and what is left to do are renames within one folder.
waiting=$name.new

# each ACTION FROM TO does ACTION for each entry of a folder and its place in another.
each() {
	for entry in "$2"/* "$2"/.[!.]* "$2"/..?*; do
		! exists "$entry" || "$1" "$entry" "$3/${entry##*/}" || exit
	done
}

are_folders() { is_folder "$1" && is_folder "$2"; }

# prepare NEW OLD moves an entry beside its place, or says why it may not take that. The stage keeps the folders that
# both sides have, and the files that are to be written in place.
prepare() {
	if are_folders "$1" "$2"; then
		each prepare "$1" "$2"
	elif ! exists "$2"; then
		move_beside "$1" "${2%/*}"
	elif is_folder "$1" || is_folder "$2"; then
		refuse 4 "$2: it is a folder on only one side"
	elif [ -L "$1" ]; then
		prepare_link "$1" "$2"
	else
		prepare_file "$1" "$2"
	fi
}

prepare_link() {
	if target=$(readlink "$1" && echo .) && [ "$target" = "$(readlink "$2" && echo .)" ]; then
		rm -f "$1"
	else
		refuse_if_mounted "$2"
		printf '%s is replaced by a link\n' "$2" >&2
		move_beside "$1" "${2%/*}"
	fi
}

prepare_file() {
	[ ! -L "$2" ] || refuse 4 "$2: it is a link on only one side"
	[ -f "$2" ] || refuse 4 "$2: it is a regular file on only one side"
	refuse_if_mounted "$2"
	if keep_owner "$1" "$2"; then
		limit "$new"
		{ [ "0$limited" = "$new" ] || chmod "$limited" "$1"; } && move_beside "$1" "${2%/*}"
	else
		allow_in_place "$2" "$new"
	fi
}

# move_beside ENTRY FOLDER
move_beside() {
	[ -d "$2/$waiting" ] || reason=$(mkdir "$2/$waiting" 2>&1) || refuse 1 "$2: ${reason##*: }"
	mv "$1" "$2/$waiting/"
}

# place NEW OLD finishes what prepare has begun.
place() {
	if is_folder "$1"; then
		rename_waiting "$2" || exit
		each place "$1" "$2"
	else
		keep_owner "$1" "$2"
		overwrite "$1" "$2"
	fi
}

# rename_waiting FOLDER gives mv as many entries at a time as surely fit a command line.
rename_waiting() {
	to=$1
	set --
	for entry in "$to/$waiting"/* "$to/$waiting"/.[!.]* "$to/$waiting"/..?*; do
		exists "$entry" || continue
		set -- "$@" "$entry"
		if [ $# = 30 ]; then
			mv -f "$@" "$to/" || return
			set --
		fi
	done
	[ $# = 0 ] || mv -f "$@" "$to/"
}

# tidy NEW OLD removes what move_beside has made.
tidy() {
	[ ! -d "$2/$waiting" ] || rm -rf "${2:?}/$waiting"
	each tidy_below "$1" "$2"
}

tidy_below() { ! are_folders "$1" "$2" || tidy "$1" "$2"; }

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
		trap 'tidy "$partial/tree" "$path"; unstage' EXIT
		each prepare "$partial/tree" "$path"
		(place "$partial/tree" "$path") || refuse 1 "other files may have been replaced"
	else
		mv "$partial/tree" "$path"
	fi
}

unpack
