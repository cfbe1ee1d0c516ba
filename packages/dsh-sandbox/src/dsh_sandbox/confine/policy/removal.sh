# Refuses a removal that would stop half way, or be undone. It guards against accidents, not against a hostile
# command, which the mounts stop.
#
# removal.py writes `look_up`, which sets $file to what has to stay at or below a resolved path, or fails.

# Prints what has to stay, if the path $2 is removed from the folder $1. It changes folder, so use a subshell.
staying_in() {
  case $2 in /*) path=$2 ;; *) path=$1/$2 ;; esac
  case $path in
    */) cd -P "$path" && look_up "$PWD" ;;
    *) cd -P "${path%/*}/" && look_up "${PWD%/}/${path##*/}" ;;
  esac && [ -e "$file" ] && printf '%s\n' "$file"
}

staying_after_rm() {
  here=$PWD recursive= only_paths=
  for word; do
    case $word in --) break ;; --r* | -[rR]* | -[!-]*[rR]*) recursive=yes ;; esac
  done
  for word; do
    case $only_paths$word in --) only_paths=yes; continue ;; -?*) continue ;; esac
    [ -n "$word" ] || continue
    cd "$here" && { [ -n "$recursive" ] || [ ! -d "$word" ]; } && staying_in "$here" "$word" && return
  done
}

# Its arguments are the real rm, and the arguments for that.
remove() {
  rm=$1
  shift
  if file=$(staying_after_rm "$@" 2>/dev/null); [ -n "$file" ]; then
    printf 'dsh-sandbox: rm did not start, because it would remove a file that is protected here: %s\n' "$file" >&2
    exit 1
  fi
  # By its bare name, which its messages begin with.
  [ -x "$rm" ] && PATH=${rm%/*}:$PATH exec rm "$@"
  exec "$rm" "$@"
}
