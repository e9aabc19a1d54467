# Lives in a container for as long as a run does, and ends the run's processes when Troika leaves or falls silent.
# Each request is answered with one line.
idle=$1
exec 3>&2 2>/dev/null # containerd closes the input of a program that closes its stderr
trap : PIPE

# One run at a time has the container, so whatever is marked is left over from an earlier one.
end_marked ""
while kill -USR1 1 && echo ready && read -rt "$idle" mark && [[ $mark != leave ]]; do
  [[ $mark ]] && end_marked "$mark"
done
end_marked "$2"
