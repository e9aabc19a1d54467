# Runs on the host around the supervisor, and tidies up after it. It outlives a Troika that was killed.
# Its stdout is the supervisor's socket. Its stdin closes once Troika has let go of the placeholders.
control=$1 run=$2 placeholder_time=$3
shift 3
read_list
placeholders=("${list[@]}")
read_list
links=("${list[@]}")
trap : HUP INT TERM PIPE

# What Troika inherited from its own parent, such as an open folder, would be a way out of the sandbox.
for fd in /dev/fd/*; do
  fd=${fd##*/}
  ((fd > 2)) && eval "exec $fd>&-"
done

"$@" <&1

exec 2>/dev/null
[[ $run ]] && end_marked "$run"
for ((i = 0; i < ${#links[@]}; i += 2)); do
  link=${links[i]} target=${links[i + 1]}
  [[ -L $link && $(readlink "$link") == "$target" ]] && continue
  mv -T "$link" "$link.refused-$RANDOM$RANDOM"
  ln -sT -- "$target" "$link"
done
exec >/dev/null

read -r
for path in "${placeholders[@]}"; do
  {
    flock -n 9 && [[ $path -ef /dev/fd/9 && $(stat -c %Y "$path") == "$placeholder_time" ]] || continue
    if [[ -d $path ]]; then rmdir "$path"; elif [[ ! -s $path ]]; then rm -f "$path"; fi
  } 9<"$path"
done
rm -rf "$control"
