# shellcheck shell=sh disable=SC2154 # transfer.sh and transfer_send.sh come first, and set path, file and size.
# The verb resume follows a get that was cut after SIZE bytes of a file with MODE. It writes the same kind of line, and
# then the rest of the file as that is now. Standard error has the checksum of all of it.
offset=$4 mode=$5

need stat
stat -L "$path" >/dev/null || exit 3
[ -f "$path" ] || exit 6
command exec 7<"$path" || exit 3
note_state
permissions=$(stat -L -c %a "$file") || exit 3
if [ "$size" -lt "$offset" ] || [ $((0$permissions & 0777)) != $((0$mode)) ]; then exit 6; fi
if ! has_dd || ! command -v sha256sum >/dev/null; then refuse 5 "to go on, the container needs dd and sha256sum"; fi
send_head
{ dd status=none bs=1 skip="$offset" count=0 && take $((size - offset)); } <"$file" || exit
# The two states enclose this reading, so that it is of one version of the file.
checksum
exit_unless_grown
