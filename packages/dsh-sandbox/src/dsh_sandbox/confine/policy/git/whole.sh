# Stands in front of git where a checkout has tracked files that can't be written. Git would skip those, move
# the branch anyway, and often exit with 0. This refuses such a command before it starts. It guards against
# accidents, not against a hostile command, which the mounts stop.
#
# The lines above set $git, $top and $inside, the writable part of $top, and define `in_fixed_files`.

changed() {
  [ "$inside" = . ] || "$git" -C "$top" "$@" -- ":(exclude,literal)$inside"
  in_fixed_files "$git" -C "$top" --literal-pathspecs "$@" --
}
differ() { changed diff --name-only "$@"; }
commit() {
  [ "$1" = - ] && set -- '@{-1}'
  "$git" rev-parse -q --verify "$1^{commit}" ||
    "$git" for-each-ref --count=1 --format='%(objectname)' "refs/remotes/*/$1"
}
has() { case " $options " in *" $1 "*) true ;; *) false ;; esac; }
rebased() { "$git" merge-base --is-ancestor "$1" HEAD && ! has -i && ! has --onto || differ HEAD "$1"; }

in_the_way() (
  while [ $# -gt 0 ]; do
    case $1 in -C) cd "$2" && shift || exit ;; -c) shift ;; -*) ;; *) break ;; esac
    shift
  done
  case $1 in switch | checkout | reset | merge | rebase | pull | cherry-pick | revert | stash) ;; *) exit ;; esac
  [ "$("$git" rev-parse --show-toplevel)" = "$top" ] || exit
  verb=$1 options= names= paths=
  set -f
  shift
  while [ $# -gt 0 ]; do
    case $1 in
      --abort | --continue | --skip | --quit | -h | --help) exit ;;
      --) paths=$2; break ;;
      -m | --message) [ "$verb" = switch ] || [ "$verb" = checkout ] || [ "$verb" = rebase ] || shift ;;
      -[bBcCX]) shift ;;
      -?*) options="$options $1" ;;
      *) [ -n "$names" ] && [ -e "$1" ] && [ "$verb" = checkout ] && paths=$1; names="$names $1" ;;
    esac
    [ $# = 0 ] || shift
  done
  [ -z "$paths" ] || exit
  set -- $names
  case $verb in
    switch | checkout)
      for name; do to=$(commit "$name") && [ -n "$to" ] && differ HEAD "$to"; done
      if has -f || has --force || has --discard-changes; then differ HEAD; fi ;;
    reset) if has --hard; then differ "${1:-HEAD}"; elif has --merge || has --keep; then differ HEAD "${1:-HEAD}"; fi ;;
    merge) for name in ${names:-'@{u}'}; do differ "HEAD...$(commit "$name")"; done ;;
    rebase) for name in ${names:-'@{u}'}; do rebased "$(commit "$name")"; done ;;
    pull)
      "$git" fetch -q "$@" || exit
      if has --rebase || has -r || [ "$("$git" config pull.rebase)" = true ]; then rebased FETCH_HEAD
      else differ HEAD...FETCH_HEAD; fi ;;
    cherry-pick | revert) changed log --no-walk --format= --name-only "$@" ;;
    stash)
      case $2 in '') which='stash@{0}' ;; *[!0-9]*) which=$2 ;; *) which="stash@{$2}" ;; esac
      case ${1:-push} in
        push | save) [ "$1" = push ] && [ $# -gt 1 ] || differ HEAD ;;
        pop | apply) differ "$which^" "$which" ;;
      esac ;;
  esac
)

files=$(in_the_way "$@" 2>/dev/null </dev/null | head -n 5)
[ -z "$files" ] && exec "$git" "$@"
echo "dsh-sandbox: git did not start, because it would change files that are read-only here:" $files >&2
exit 1
