#!/bin/sh
# Waits for its standard input to close, which happens however its owner ends. Then kills the processes that have
# the variable $1 (NAME=VALUE) in their environment, and removes the directory $2.

marked() {
  grep -lszxF "$1" /proc/[0-9]*/environ | cut -d/ -f3
}

read -r _
# A second quiet round catches a process that was in the middle of exec, when its environment cannot be read.
quiet=0
while [ "$quiet" -lt 2 ]; do
  quiet=$((quiet + 1))
  for pid in $(marked "$1"); do
    kill -9 "$pid"
    quiet=0
  done
  sleep 0.05
done
chmod -R u+rwx "$2"
rm -rf "$2"
