# shellcheck shell=sh
# Usage: TOKEN ENV_COUNT WORKDIR PROGRAM ARGUMENT...
#
# Does for a program on a terminal what run.sh does for one on pipes. Nothing may stand between the
# program and its terminal, so the marks go there too. After the mark "variables" the client sends
# ENV_COUNT lines for variables.sh.
kstar_token=$1 kstar_count=$2 kstar_dir=$3
shift 3

mark() { printf '\036%s%s\036' "$kstar_token" "$1"; }

refuse() {
	mark "$1"
	exit 125
}

# shellcheck disable=SC2329 # with_variables calls it
execute() { exec "$@" 2>&3 3>&-; }

# 3 is the program's stderr. The shell's own remarks, such as "Killed", go nowhere.
exec 3>&2 2>/dev/null
[ -z "$kstar_dir" ] || cd "$kstar_dir" || refuse workdir

# The terminal would otherwise show the values, and cut long ones.
if [ "$kstar_count" -gt 0 ]; then
	{ kstar_modes=$(stty -g) && stty -icanon -echo; } || refuse stty
	mark variables
	read_variables || refuse env
	stty "$kstar_modes"
fi

# Ctrl-C is for the program, which unlike with an ignored signal does not inherit this.
trap : INT QUIT TERM
mark start
(with_variables execute "$@" || refuse env)
kstar_code=$?
mark end
mark "exit $kstar_code"
exit "$kstar_code"
