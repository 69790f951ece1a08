# shellcheck shell=sh
# Usage: sh -c THIS NAME SCRIPT ARGUMENT...
#
# Runs SCRIPT with the arguments, in a shell whose command line shows neither. Otherwise a
# command such as `pkill -f worker` would find its own text in its parent's command line.
# They cross the exec in the environment. What eval reads names them and holds none of their text.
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
