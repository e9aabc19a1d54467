# Process 1 of a container. It collects orphans, and leaves once no run has shown a sign of life for $1 seconds.
trap 'SECONDS=0' USR1
trap 'exit 0' TERM
exec 3<> <(:)
while ((SECONDS <= $1)); do read -rt 1 -u 3; done
exit 0
