# shellcheck shell=sh disable=SC2154 # transfer.sh and transfer_receive.sh come first.
# The verbs write and put, for one file.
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
			[ -w "$path" ] || refuse_if_mounted "$path"
			allow_in_place "$path" "${mode:+0}${mode:-$old}"
			overwrite "$partial" "$path"
			return
		fi
		refuse_if_mounted "$path"
		if [ "$verb" = put ]; then limit "0$mode"; else limited=${mode:-$old}; fi
	fi
	chmod "$limited" "$partial" && mv -f "$partial" "$path"
}

put
