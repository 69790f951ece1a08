# shellcheck shell=sh disable=SC2154 # transfer.sh comes first, and sets path.
# This is what transfer_get.sh and transfer_rest.sh share: the sending of a file that is open as descriptor 7.

# The ctime in %z cannot be set back. It also changes when a file is only renamed or removed.
state() { stat -L -c '%s %y/%z' "$file"; }

# The descriptor keeps to one file, whatever takes its name meanwhile.
note_state() {
	file=/proc/self/fd/7
	[ -r "$file" ] || file=$path
	before=$(state) || exit 3
	size=${before%% *}
}

send_head() { stat -L -c "file %a $size %b" "$file" || exit 3; }

# content writes no more than $size bytes, as a file may grow faster than it is read.
# Files in /proc state no size, and are read to their end.
content() { if [ "$size" != 0 ] && has_dd; then take "$size" <"$file"; else cat "$file"; fi; }

# head -c is slow in BusyBox.
take() { part 65536 $(($1 / 65536)) && { [ $(($1 % 65536)) = 0 ] || part $(($1 % 65536)) 1; }; }
part() { dd iflag=fullblock status=none bs="$1" count="$2"; }
has_dd() { part 1 0 </dev/null 2>/dev/null; }

checksum() { echo "kstar-checksum $(content | sha256sum)" >&2; }

# It returns only if the file has another state than before, and may only have grown.
exit_unless_grown() {
	after=$(state) || exit 6
	[ "$after" != "$before" ] || exit 0
	[ "${after%% *}" -gt "$size" ] || [ "${after%/*}" = "${before%/*}" ] || exit 6
}
