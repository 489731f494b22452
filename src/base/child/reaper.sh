# Reads "+ TICKET PID" when myco starts a child and "- TICKET" when it is done with one. Each child
# leads a session and a process group, so its pid names both. When the input ends, myco is gone.
trap '' HUP INT TERM
mark=$1 temporary=$2 groups=' '
while read -r change ticket pid; do
  case $change$groups in
    spare*) mark= ;;
    +*) groups="$groups$ticket:$pid "; eval "ticket_of_$pid=$ticket" ;;
    -*" $ticket:"*) rest=${groups#* $ticket:}; groups="${groups%% $ticket:*} ${rest#* }" ;;
  esac
done

for group in $groups; do kill -9 "-${group#*:}"; done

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
