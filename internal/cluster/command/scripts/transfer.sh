# shellcheck shell=sh
# Usage: read PATH NAME SIZE | get PATH | put PATH NAME SIZE [MODE] | unpack PATH NAME
#
# read and get write one line, "file" or "folder" with MODE SIZE BLOCKS, and then a file's bytes or a
# folder as a tar archive. Only get takes a folder. read sends only the line of a file larger than SIZE.
# put and unpack fill NAME with standard input, and move that to PATH once it is known to be whole:
# the end of a cut input looks like any other. For unpack it is an archive of "tree", and then "whole".
#
# PATH is escaped for %b, as the exec API takes only UTF-8. It begins with / or ./ and has no / at its end.
# Exit codes: 3 if PATH cannot be reached, 4 if it is of the wrong type, 5 if the input was not whole,
# 127 if a program is missing.
verb=$1 path=$(printf '%b.' "$2")
path=${path%.}
export LC_ALL=C
unset CDPATH TAR_OPTIONS

refuse() {
	printf '%s\n' "$2" >&2
	exit "$1"
}

need() { for tool; do command -v "$tool" >/dev/null || refuse 127 "$tool"; done; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }

has_data() {
	line=
	{ IFS= read -r line <"$1"; } 2>/dev/null || [ -n "$line" ]
}

# tar reads only as much of a file as its stated size, and files in /proc state none.
check_sizes() {
	for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		if is_folder "$entry"; then
			check_sizes "$entry"
		elif [ ! -s "$entry" ] && [ -f "$entry" ] && [ ! -L "$entry" ] && has_data "$entry" && [ ! -s "$entry" ]; then
			refuse 4 "$entry states no size, so tar would copy it empty: download such files one by one"
		fi
	done
}

send() {
	need stat
	facts=$(stat -L -c '%a %s %b' "$path") || exit 3
	if [ -f "$path" ]; then
		echo "file $facts"
		facts=${facts#* }
		[ "$verb" = get ] || [ "${facts% *}" -le "$2" ] || exit 4
		exec cat "$path"
	fi
	[ -d "$path" ] || refuse 4 "it is no regular file or folder"
	[ "$verb" = get ] || refuse 4 "it is a folder"
	need tar
	cd "$path" || exit 3
	check_sizes .
	echo "folder $facts"
	exec tar cf - .
}

# stage FOLDER NAME. A write to an output that has gone must not prevent the cleaning up.
stage() {
	need mkdir mv rm
	[ -d "$1/" ] || mkdir -p "$1" || exit 3
	partial=$1/$2
	trap '' PIPE
	trap 'rm -rf "$partial"' EXIT
	trap 'exit 1' HUP INT TERM
	umask 077
}

put() {
	need stat chmod
	[ ! -L "$path" ] || refuse 4 "it is a link"
	[ ! -d "$path" ] || refuse 4 "it is a folder"
	[ -f "$path" ] || [ ! -e "$path" ] || refuse 4 "it is no regular file"
	stage "${path%/*}" "$1"
	cat >"$partial" || exit
	[ "$(stat -c %s "$partial")" = "$2" ] || exit 5
	if [ -e "$path" ] && owner=$(stat -c %u:%g "$path") && [ "$owner" != "$(stat -c %u:%g "$partial")" ]; then
		chown "$owner" "$partial" 2>/dev/null || echo "its owner, $owner, could not be kept" >&2
	fi
	chmod "${3:-$(stat -c %a "$path" 2>/dev/null || echo 644)}" "$partial" && mv -f "$partial" "$path"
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

check() {
	if exists "$2" && { is_folder "$1" || is_folder "$2"; }; then refuse 4 "$2 is a folder on only one side"; fi
}

# mv would follow a link to a folder.
place() { { [ ! -d "$2" ] || rm -f "$2"; } && mv -f "$1" "$2"; }

unpack() {
	need tar
	if [ -d "$path" ]; then
		stage "$path" "$1"
	else
		! exists "$path" || refuse 4 "it is no folder"
		stage "${path%/*}" "$1"
	fi
	mkdir "$partial" || exit
	(umask 0 && cd "$partial" && tar -xof -) || exit
	[ -e "$partial/whole" ] || exit 5
	if [ -d "$path" ]; then
		merge check "$partial/tree" "$path" && merge place "$partial/tree" "$path"
	else
		mv "$partial/tree" "$path"
	fi
}

# Below another container's root, a link to an absolute path would lead back into this one.
above=$path
while [ "${above#/proc/*/root/}" != "$above" ]; do
	case $(readlink "$above" 2>/dev/null) in
	/*) refuse 4 "$above is a link to $(readlink "$above"), which here would mean the debug container's: name that path below the root" ;;
	esac
	above=${above%/*}
done

shift 2
case $verb in
read | get) send "$@" ;;
put) put "$@" ;;
unpack) unpack "$@" ;;
esac
