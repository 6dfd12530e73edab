# Kills an agent's processes when its input ends, which happens however their owner dies.
# The first line is the id of their group. Each further line is a look at its descendants: the
# variable that they inherit, the time, and their ids.
trap '' HUP INT TERM
read -r group || exit
look=
while read -r line; do look=$line; done
kill -9 "-$group"
[ -n "$look" ] || exit

set -- $look
mark=$1 time=$2
shift 2
# An owner that was suspended leaves an old list, whose ids may be other processes' by now.
[ $(($(date +%s) - time)) -gt 10 ] || kill -9 "$@"

marked() {
    if [ -r /proc/self/environ ]; then
        grep -l "$mark=" /proc/[0-9]*/environ | cut -d/ -f3
    else
        ps -AEww -o pid= -o command= | awk -v mark="$mark" 'index($0, mark "=") { print $1 }'
    fi
}
# A process may start another between the search and the signal.
for _ in 1 2 3 4 5 6 7 8; do
    kill -9 $(marked) || [ -n "$(marked)" ] || break
done
