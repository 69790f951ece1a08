# shellcheck shell=sh
# Usage: sh -c THIS NAME SCRIPT ARGUMENT...
#
# Runs SCRIPT with the arguments, in a shell whose command line shows neither. Otherwise a
# command such as `pkill -f worker` would find its own text in its parent's command line.
# They cross the exec in the environment. What eval reads names them and holds none of their text.
#
# Only this first shell can still read the container's variables as they were. Those that a shell drops
# or changes go on as kstar_saved1, kstar_saved2 and so on, for variables.sh to restore.
# A container runtime passes on only UTF-8, which never has the byte \377.
set -f
kstar_n=0 IFS=$(printf '\377')
# shellcheck disable=SC2013
for kstar_arg in $(tr '\0' '\377' </proc/$$/environ); do
	kstar_set=${kstar_arg%%=*}
	case $kstar_set in
	"$kstar_arg") continue ;;
	[0-9]* | *[!A-Za-z0-9_]* | _ | IFS | OLDPWD | PWD | SHLVL | k_* | kstar_*) ;;
	*) command eval "[ \"\$kstar_arg\" = \"\${$kstar_set+$kstar_set=\$$kstar_set}\" ]" && continue ;;
	esac
	export "kstar_saved$((kstar_n += 1))=$kstar_arg"
done 2>/dev/null
unset IFS
set +f

kstar_n=0
kstar_set='set --'
kstar_unset='unset kstar_boot'
for kstar_arg; do
	export "kstar_$kstar_n=$kstar_arg"
	kstar_set="$kstar_set \"\$kstar_$kstar_n\""
	kstar_unset="$kstar_unset kstar_$kstar_n"
	kstar_n=$((kstar_n + 1))
done
export kstar_boot="$kstar_set; $kstar_unset; eval \"shift; \$1\""
exec sh -c 'eval "$kstar_boot"' "$0"
