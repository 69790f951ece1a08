# shellcheck shell=sh disable=SC2154 # transfer.sh and transfer_send.sh come first, and set path and size.
# The verbs read and get write one line, "file" or "folder" with MODE SIZE BLOCKS, and then a file's bytes or a
# folder as a tar archive. Only get takes a folder. read sends only the line of a file larger than SIZE.
# The verb resume with a SIZE of 0 is a get.
#
# If a file may only have grown meanwhile, standard error has the checksum of as many bytes, read a second time.
# A folder's files are listed before its line and again after its archive, which shows those that have changed.
# Each EXCLUDE is a pattern for a name, or for a depth and a path, as in 2./cache/*. With any, several archives may
# follow one another.
verb=$1 limit=$4
shift 5
newline='
'

send_file() {
	note_state
	send_head
	[ "$verb" != read ] || [ "$size" -le "$limit" ] || exit 4
	content || exit
	exit_unless_grown
	need sha256sum
	checksum
}

# tar reads only as much of a file as its stated size. The kernel's own file systems, which have no blocks, state none.
hides_data() {
	line=
	[ ! -s "$1" ] && { { IFS= read -r line <"$1"; } 2>/dev/null || [ -n "$line" ]; } &&
		[ "$(stat -f -c %b "$1")" = 0 ] && [ ! -s "$1" ]
}

# walk ACTION FOLDER EXCLUDE... does ACTION for each $entry below a folder that is not excluded.
walk() {
	action=$1 folder=$2 depth=$((depth + 1))
	shift 2
	for entry in "$folder"/* "$folder"/.[!.]* "$folder"/..?*; do
		case ${entry##*/} in '*' | '.[!.]*' | '..?*') exists "$entry" || continue ;; esac
		for pattern; do
			case $pattern in */*) subject=$depth$entry ;; *) subject=${entry##*/} ;; esac
			# shellcheck disable=SC2254 # It is a pattern.
			case $subject in $pattern) continue 2 ;; esac
		done
		"$action"
		if is_folder "$entry"; then walk "$action" "$entry" "$@"; fi
	done
	depth=$((depth - 1))
}

# in_batches ACTION PROGRAM EXCLUDE... runs a program on "." and on the entries that ACTION queues, many at a time.
in_batches() {
	action=$1 program=$2 batch=. depth=0 IFS=$newline
	shift 2
	walk "$action" . "$@"
	flush
}

queue() {
	batch=$batch$newline$entry
	[ ${#batch} -lt 4000 ] || flush
}

flush() {
	set -f
	# shellcheck disable=SC2086 # The batch has a name on each line.
	[ -z "$batch" ] || "$program" $batch
	set +f
	batch=
}

list() { stat -c '%n//%i %s %y %z' "$@" 2>/dev/null; }

# A file that is missing from a listing is taken to have changed.
to_list() {
	[ -f "$entry" ] && [ ! -L "$entry" ] || return
	! hides_data "$entry" || refuse 4 "$entry: it states no size, so tar would copy it empty"
	case $entry in *"$newline"*) ;; *) queue ;; esac
}

archive() { tar -cf - "$@" || { [ $? -le 2 ] && code=7 || exit 1; }; }
archive_flat() { archive --no-recursion "$@"; }

# Not every BusyBox has --exclude, so tar is given each entry. It is left to say why a folder cannot be read.
to_archive() {
	if is_folder "$entry" && { [ ! -r "$entry" ] || [ ! -x "$entry" ]; }; then
		flush
		archive "$entry"
	else
		case $entry in *"$newline"*) flush && archive_flat "$entry" ;; *) queue ;; esac
	fi
}

send_folder() {
	need tar
	cd "$path" || exit 3
	in_batches to_list list "$@"
	stat -c 'folder %a %s %b' . || exit 3
	code=0
	if [ $# = 0 ] || [ ! -r . ]; then archive .; else in_batches to_archive archive_flat "$@"; fi
	in_batches to_list list "$@"
	exit "$code"
}

need stat
stat -L "$path" >/dev/null || exit 3
if [ -f "$path" ]; then
	command exec 7<"$path" || exit 3
	send_file
else
	[ -d "$path" ] || refuse 4 "it is no regular file or folder"
	[ "$verb" != read ] || refuse 4 "it is a folder"
	send_folder "$@"
fi
