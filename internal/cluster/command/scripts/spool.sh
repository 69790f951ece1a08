# shellcheck shell=sh disable=SC2015 # "a && b || c" means c unless both succeed
# Usage: TOKEN CLAIM STAGE PIN MODE ENV_COUNT WORKDIR FOLDERS PROGRAM ARGUMENT...
#
# Serves one connection to a command that outlives it. Each line of standard input is a request, and
# gets one mark as its reply. Any request may be repeated on another connection.
# PIN, unless it is empty, is the stage of the one run that the client means, as an id may be used again.
#
# Format 1 of a spool, in the first of TMPDIR and FOLDERS that can be written:
#   CLAIM            "1 STAGE DIGEST". Whoever creates it starts the program, so that happens once
#   STAGE/in.N       the input: ENV_COUNT lines for variables.sh, then the program's stdin
#   STAGE/out, err   the output, which is whole once out.end and err.end exist
#   STAGE/exit.CODE, cut, killed, and ROLE.PID.START_TIME for each process
# The last are empty, so that they can be made on a full disk.
k_token=$1 k_name=$2 k_own=$3 k_pin=$4 k_mode=$5 k_count=$6 k_workdir=$7 k_folders=$8
shift 8
unset k_stage k_dir k_won k_open

say() { printf '\036%s%s\036' "$k_token" "$1" >&3; }

# To exit with input unread can reset the connection and destroy the reply.
quit() {
	say "$1"
	cat
	exit
}

# Fails unless the process lives.
inspect() {
	read -r k_stat <"/proc/$1/stat" || return
	k_pid=${k_stat%% *}
	# shellcheck disable=SC2086
	set -- ${k_stat##*") "}
	k_parent=$2 k_session=$4 k_born=${20}
	[ "$1" != Z ]
}

# Unlike with :, a failure to create the file does not end the shell.
flag() { true >>"$k_dir/$1"; }
note() { inspect "$2" && flag "$1.$k_pid.$k_born"; }

noted() {
	for k_file in "$k_dir/$1".*; do [ -e "$k_file" ] && return; done
}

# Sets k_found to the processes of some roles, and k_group to the session of the last.
# Their start times tell them from later ones with those numbers.
living() {
	k_found=
	for k_role; do
		for k_file in "$k_dir/$k_role".*; do
			k_file=${k_file##*/"$k_role".}
			inspect "${k_file%.*}" && [ "$k_born" = "${k_file#*.}" ] || continue
			case "$k_found " in *" $k_pid "*) ;; *) k_found="$k_found $k_pid" k_group=$k_session ;; esac
		done
	done
	[ "$k_found" ]
}

# Adds all descendants to k_found, and the orphans in session $1 but for the processes in $2.
descend() {
	k_before=$k_found
	for k_file in /proc/[0-9]*; do
		inspect "${k_file##*/}" || continue
		k_it=$k_pid
		case "$k_found " in
		*" $k_it "*) continue ;;
		*" $k_parent "*) ;;
		*)
			[ "$k_session" = "$1" ] || continue
			case " $1 $2 " in *" $k_it "*) continue ;; esac
			inspect "$k_parent" && [ "$k_session" = "$1" ] && continue
			;;
		esac
		k_found="$k_found $k_it"
	done
	[ "$k_found" = "$k_before" ] || descend "$@"
}

locate() {
	for k_base in "${TMPDIR:-/tmp}" $k_folders; do
		[ -d "$k_base/$k_own" ] && k_stage=$k_base/$k_own
	done
	for k_base in "${TMPDIR:-/tmp}" $k_folders; do
		k_claim=$k_base/$k_name
		[ -e "$k_claim" ] || continue
		# shellcheck disable=SC3067 # dash, bash and busybox have it
		[ -O "$k_claim" ] && [ ! -h "$k_claim" ] || quit foreign
		read -r k_format k_it k_digest <"$k_claim" || quit busy
		case "$k_format $k_it" in */* | *..*) quit format ;; "1 .kstar-"?*) ;; *) quit format ;; esac
		[ "$k_it" = "${k_pin:-$k_it}" ] || break
		k_dir=$k_base/$k_it
		say "run $k_it"
		return
	done
	k_dir=$k_stage
	false
}

stage() {
	[ "$k_mode" = new ] || quit gone
	[ -z "$k_workdir" ] || (cd "$k_workdir") || quit workdir
	for k_base in "${TMPDIR:-/tmp}" $k_folders; do
		k_stage=$k_base/$k_own k_dir=$k_base/$k_own
		mkdir "$k_dir" && echo 1 >"$k_dir/format" && flag out && flag err && return
		rm -rf "$k_dir"
	done
	quit nowhere
}

feed() {
	k_it=0
	while [ -e "$k_dir/in.$k_it" ] && cat "$k_dir/in.$k_it"; do
		rm -f "$k_dir/in.$k_it"
		k_it=$((k_it + 1))
	done
}

program() {
	trap - HUP INT QUIT TERM USR1 USR2
	note command self && [ ! -e "$k_dir/killed" ] || exit 143
	umask "$k_umask"
	exec 2>&5 5>&- 6>&-
	[ -z "$k_workdir" ] || cd "$k_workdir" || exit 126
	# shellcheck disable=SC2034 # for variables.sh
	kstar_count=$k_count kstar_dir=$k_workdir
	read_variables && with_variables exec "$@"
	exit 126
}

# When the disk is full it gives the room back, and lets the program go on.
keep() {
	cat >>"$k_dir/$1" && flag "$1.end" && return
	flag cut
	true >"$k_dir/$1"
	flag cut
	cat >/dev/null
}

supervise() {
	exec </dev/null >/dev/null 3>&- 4>&- 9<&-
	trap '' USR1
	note supervisor self || exit
	k_code=$({ { {
		# Without the parentheses, bash would give the program a SHLVL.
		feed | (program "$@")
		echo $? >&6
	} | keep out; } 5>&1 | keep err; } 6>&1)
	flag "exit.$k_code"
}

launch() {
	if ! locate; then
		[ -d "$k_dir" ] && { [ "$k_second" = 0 ] || [ -e "$k_dir/in.0" ]; } || quit gone
		note claimant $$ || quit full
		k_claim=${k_dir%/*}/$k_name
		set -C
		# shellcheck disable=SC2094
		{ echo "1 $k_own $k_first" && k_won=1 || rm -f "$k_claim"; } >"$k_claim"
		set +C
		# With & the program would ignore SIGINT and SIGQUIT. This shell stays, as a container's
		# first process may never reap an orphan.
		if [ "$k_won" ]; then
			{ supervise "$@" | { launch && serve; } <&9; } 9<&0
			exit
		fi
		locate || quit full
	fi
	[ "$k_dir" = "$k_stage" ] || rm -rf "$k_stage"
	[ "$k_digest" = "$k_first" ] || quit conflict
	say ok
}

# The end is looked for last, so that one that comes meanwhile is not taken for a death.
state() {
	k_state=dead
	if { ! noted supervisor && living claimant; } || living supervisor; then k_state=running; fi
	noted exit && k_state="exit ${k_file##*.}"
	[ -d "$k_dir" ] || quit gone
}

# With a count of 0, dd only seeks. busybox's tail cannot skip more than 2 GiB.
copy() {
	{ [ "$1" = 0 ] || dd bs=1 skip="$1" count=0; } && cat >&3 || exit
}

collect() {
	state
	[ -e "$k_dir/cut" ] && quit cut
	[ "$k_open" ] || { [ -r "$k_dir/out" ] && [ -r "$k_dir/err" ] && exec 7<"$k_dir/out" 8<"$k_dir/err"; } || quit gone
	k_open=1
	say out
	copy "$k_first" <&7
	say err
	copy "$k_second" <&8
	case $k_state in exit*) [ -e "$k_dir/out.end" ] && [ -e "$k_dir/err.end" ] || k_state="cut" ;; esac
	[ -e "$k_dir/cut" ] && k_state="cut"
	say "$k_state"
}

# Only a session that the runtime made for the claimant holds nothing but the run's processes.
# Those that are found are noted, since the end of their parents would hide them.
signal() {
	flag killed
	state
	k_sid=
	{ living supervisor || living victim; } && noted "claimant.$k_group" && k_sid=$k_group
	living supervisor
	k_spared=$k_found
	living command victim
	descend "$k_sid" "$k_spared"
	for k_other in $k_found; do note victim "$k_other"; done
	# shellcheck disable=SC2086
	[ "$k_found" ] && kill -s "$k_first" $k_found
	if [ "$k_found" ] || [ "$k_state" = running ]; then say running; else say ok; fi
}

# The server of a connection that went silent would wait for hours, and that of a runtime which was
# killed for good. All servers of a claim have one $0, even those that never got this script.
dismiss() {
	inspect self
	k_me=$k_pid k_found=
	for k_file in /proc/[0-9]*; do
		k_it=
		read -r k_it <"$k_file/cmdline"
		# shellcheck disable=SC2016
		case "${k_file##*/} $k_it" in "$$ "* | "$k_me "*) ;; *'"$kstar_boot"'"$0") k_found="$k_found ${k_file##*/}" ;; esac
	done
	k_servers=$k_found
	[ "$k_servers" ] || return
	descend
	# shellcheck disable=SC2086
	kill -s USR1 $k_servers
	# shellcheck disable=SC2086
	kill -s KILL ${k_found#"$k_servers"}
}

# The claim goes last, or a launch that arrives late could take the stage for one that has not run.
discard() {
	locate || k_claim=
	if [ "$k_claim" ] && [ -d "$k_dir" ]; then
		state
		[ "$k_state" = running ] && quit running
	fi
	[ -z "$k_claim$k_dir" ] || dismiss
	rm -rf "$k_dir" "$k_stage" || rm -rf "$k_dir" || quit full
	rm -f "$k_claim"
}

serve() {
	trap exit PIPE USR1
	while read -r k_verb k_first k_second; do
		case $k_verb in
		put)
			k_file=$k_stage/part.$$
			[ -d "$k_stage" ] || quit gone
			head -c "$k_second" >"$k_file" && [ "$(wc -c <"$k_file")" -eq "$k_second" ] && mv -f "$k_file" "$k_stage/in.$k_first" || quit full
			say ok
			;;
		launch) launch "$@" ;;
		poll) state; say "$k_state" ;;
		collect) collect ;;
		signal) signal ;;
		discard) discard; say ok; exit ;;
		unstage) rm -rf "$k_stage"; say ok; exit ;;
		esac
	done
}

exec 3>&1 4>&2 >/dev/null 2>&1
say start
for k_it in cat dd head mkdir mv rm wc; do command -v $k_it || quit "lacks $k_it"; done
inspect $$ || quit 'lacks /proc'
k_umask=$(umask)
umask 077
# A program that signals its whole process group must not take the messenger with it.
trap '' HUP INT QUIT TERM USR2
k_state=found
locate || { k_state=ok && [ "$k_dir" ]; } || stage
say $k_state
serve "$@"
