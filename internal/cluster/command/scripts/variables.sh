# shellcheck shell=sh disable=SC2154 # the script that follows sets kstar_count and kstar_dir
# The part of run.sh, terminal.sh and spool.sh that gives a program its variables: those of the
# container as a plain exec would, and over them the caller's.

# Reads the caller's variables: kstar_count lines of NAME=VALUE, escaped for %b.
read_variables() {
	kstar_n=0
	while [ $((kstar_n += 1)) -le "$kstar_count" ]; do IFS= read -r "kstar_given$kstar_n" || return; done
}

# Usage: with_variables FUNCTION PROGRAM ARGUMENT...
#
# Calls FUNCTION with the command line to execute. It fails if the shell will not set a variable.
# What launch.sh has saved can be restored only by env, which would take a program with = in its name
# for one more variable. The caller's variables, which may be secret, never reach a command line.
with_variables() {
	kstar_then=$1 kstar_program=$2 kstar_names=" ${kstar_dir:+PWD} " kstar_env=''
	shift 2
	# A new PATH is for what a script runs, not for the shell that runs the script.
	[ "$kstar_count" = 0 ] || [ "$kstar_program" != sh ] || kstar_program=$(command -v sh)
	case $kstar_program in *=*) ;; *) [ -z "$kstar_saved1" ] || kstar_env=$(command -v env) ;; esac
	set -- "$kstar_program" "$@"
	unset OLDPWD SHLVL
	[ -n "$kstar_dir" ] || unset PWD

	kstar_n=0
	while [ $((kstar_n += 1)) -le "$kstar_count" ]; do
		eval "kstar_line=\$(printf %b. \"\$kstar_given$kstar_n\")"
		command export "${kstar_line%.}" || return
		kstar_names="$kstar_names${kstar_line%%=*} "
	done

	kstar_n=0
	while eval "kstar_line=\$kstar_saved$((kstar_n += 1))" && [ -n "$kstar_line" ]; do
		unset "kstar_saved$kstar_n"
		case $kstar_names in *" ${kstar_line%%=*} "*) ;; *) set -- ${kstar_env:+"$kstar_line"} "$@" ;; esac
	done
	"$kstar_then" ${kstar_env:+"$kstar_env" --} "$@"
}
