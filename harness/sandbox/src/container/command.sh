# Runs one command in a container. It takes its mark before it says that it is ready, so it can always be ended.
ulimit -S -x "$1" && printf . || exit
read_list
IFS= read -rd '' script || exit
exec 3>&1 4>&2 </dev/null >/dev/null 2>&1

count_memory_kills() {
  local file name count
  for file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
    while read -r name count; do [[ $name == oom_kill ]] && kills=$count; done <"$file"
  done
}
count_memory_kills
kills_before=$kills

# Output goes through relays, so that a background job neither holds the reply open nor dies when it writes later.
own=/tmp/.troika-$1
mkdir -p "$own" /tmp/home && mkfifo "$own/out" "$own/err" 2>&4 && printf %s "$script" 2>&4 >"$own/script" || exit
cat <"$own/out" >&3 3>&- 4>&- &
relays=$!
cat <"$own/err" >&4 3>&- 4>&- &
relays+=" $!"
exec 5>"$own/out" 6>"$own/err" 7<"$own/out" 8<"$own/err" 9<"$own/script"
rm -rf "$own"

set -m
{
  trap : HUP INT QUIT TERM USR1 USR2 # `kill 0` must not cost the exit status
  (
    exec <&9 >&5 2>&6 3>&- 4>&- 5>&- 6>&- 7<&- 8<&- 9<&-
    set -- "$BASH"
    export "${list[@]}"
    exec -a bash "$1" --norc -c 'eval "$(</dev/stdin)" </dev/null'
  )
  exit "$?"
} 3>&- 4>&- &
wait "$!"
status=$?

exec 5>&- 6>&-
for ((round = 0; round < 30; round++)); do
  [[ $(jobs -r) ]] || break
  sleep 0.01
done
if ((round == 30)); then
  kill $relays
  for pipe in 7 8; do cat <&"$pipe" 3>&- 4>&- & done
fi
count_memory_kills
[[ $kills == "$kills_before" ]] || echo "[A process was killed: the sandbox ran out of memory (sandbox.memory_mib).]" >&4
exit "$status"
