trap '' HUP INT TERM
mark=$1 groups=' '
while read -r change ticket id; do
  case $change$groups in
    spare*) mark= ;;
    +*) groups="$groups$ticket:$id " ;;
    -*" $ticket:"*) rest=${groups#* $ticket:}; groups="${groups%% $ticket:*} ${rest#* }" ;;
  esac
done
for group in $groups; do kill -s KILL -- "-${group#*:}"; done
# What left its group still carries the mark, and may fork while it is being found.
for round in 1 2 3; do
  [ -n "$mark" ] && found=$(grep -lsF -e "$mark" /proc/[0-9]*/environ)
  [ -n "$found" ] || break
  for file in $found; do file=${file#/proc/}; kill -s KILL "${file%/*}"; done
done
