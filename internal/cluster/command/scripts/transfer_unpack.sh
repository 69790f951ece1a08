# shellcheck shell=sh disable=SC2154 # transfer.sh and transfer_receive.sh come first.
# The verb unpack, for a folder.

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

unpack
