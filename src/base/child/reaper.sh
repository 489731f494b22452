# Reads "+ SLOT TICKET PID" when myco starts a child and "- SLOT" when it is done with one. Each child
# leads a session and a process group, so its pid names both. When the input ends, myco is gone.
# A variable for each slot keeps the cost of a line the same however many children there are.
trap '' HUP INT TERM
mark=$1 temporary=$2 slots=0
while read -r change slot ticket pid; do
  case $change in
    spare) mark= ;;
    +) eval "group_$slot=$pid ticket_of_$pid=$ticket"; [ "$slot" -lt "$slots" ] || slots=$((slot + 1)) ;;
    -) unset "group_$slot" ;;
  esac
done

# From the top, where the running commands are. Links were made earlier, and can wait.
while [ "$slots" -gt 0 ]; do
  slots=$((slots - 1))
  eval "group=\$group_$slots"
  [ -z "$group" ] || kill -9 "-$group"
done

# A stray, such as `timeout`, left its group but not its session. A daemon left that too, and lives on.
# The mark proves that the session is ours, and not a later one that was given the same number.
# A stray may fork while it is being found, so the search is repeated.
for round in 1 2 3; do
  [ -n "$mark" ] || break
  found=
  for process in /proc/[0-9]*; do
    read -r stat <"$process/stat" || continue
    session=${stat##*) }; session=${session#* * * }; session=${session%% *}
    case $session in '' | *[!0-9]*) continue ;; esac
    eval "ticket=\$ticket_of_$session"
    if [ -n "$ticket" ] && tr '\0' '\n' <"$process/environ" | grep -qxF "$mark$ticket"; then
      kill -9 "${process#/proc/}"
      found=yes
    fi
  done
  [ -n "$found" ] || break
done

[ ! -e "$temporary" ] || rm -rf "$temporary"
