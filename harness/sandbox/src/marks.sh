# Each process carries its command's mark: 19 digits that name the run, the owner and the command. The mark is kept as
# the limit on file locks, which Linux does not enforce, and which survives setsid, a double fork and `env -i`.

# Kills every process whose mark starts with $1, and returns once they are gone.
end_marked() {
  local round found pid stat alive
  for ((round = 0; round < 200; round++)); do
    alive=
    for found in $(grep -lsE "^Max file locks +$1[0-9]{$((19 - ${#1}))} " /proc/[0-9]*/limits); do
      pid=${found//[!0-9]/}
      read -r stat <"/proc/$pid/stat" && [[ ${stat##*) } == Z* ]] || alive=1
      kill -KILL "$pid"
    done
    [[ $alive ]] || return
    ((round < 3)) || sleep 0.02
  done
}

# Reads a list from Troika into `list`. Each item ends with NUL, and an empty one ends the list.
read_list() {
  local item
  list=()
  while IFS= read -rd '' item && [[ $item ]]; do list+=("$item"); done
}
