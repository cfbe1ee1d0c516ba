# Stands in front of git where a checkout has files that git can't change. Git would skip those, move the
# branch anyway, and often exit with 0. This refuses such a command before it starts. It guards against
# accidents, not against a hostile command, which the mounts stop.
#
# whole.py writes the lines above. They set $git, $top, $inside (the writable part of $top) and $lfs_hooks,
# and define `in_fixed_files`, `each_watched` and `each_worktree`, which run their arguments on those paths.
# `look_up` and `staying_in` are from removal.sh.

at_top() { "$git" -C "$top" -c core.quotePath=false "$@"; }
changed() {
  [ "$inside" = . ] || at_top "$@" -- ":(exclude,literal)$inside"
  in_fixed_files at_top --literal-pathspecs "$@" --
}
differ() { changed diff --name-only "$@"; }
commit() {
  [ "$1" = - ] && set -- '@{-1}'
  "$git" rev-parse -q --verify "$1^{commit}" ||
    "$git" for-each-ref --count=1 --format='%(objectname)' "refs/remotes/*/$1"
}
has() { case " $options " in *" $1 "*) true ;; *) false ;; esac; }
rebased() { "$git" merge-base --is-ancestor "$1" HEAD && ! has -i && ! has --onto || differ HEAD "$1"; }
is_ours() { [ "$("$git" rev-parse --show-toplevel)" = "$top" ]; }
# Keeps the lines that are in the list $1, which may be too long for a program's argument.
among() {
  grep -xF $2 -f /dev/fd/3 3<<END
$1
END
}
# Keeps the names of the files that would be put back.
staying() { while IFS= read -r name; do look_up "$top/$name" && printf '%s\n' "$name"; done; }
# Prints "${2}" "${5}" and so on for the arguments that pass the test $1, which sees $word, $last and $left.
# It is for one `eval set`, since adding arguments one by one copies all of them each time.
those() {
  passes=$1 last= number=0
  shift
  for word; do
    number=$((number + 1))
    left=$(($# - number))
    $passes && printf ' "${%d}"' $number
    last=$word
  done
}

# What `git rm` or `git mv` would take away, and may not.
taken() {
  for word; do case $word in --cached | -n | --dry-run) return ;; esac; done
  eval "set -- $(those is_taken "$@")"
  [ $# != 0 ] && gone=$("$git" -c core.quotePath=false ls-files --full-name -- "$@") || return
  { changed ls-files; each_watched unless_its_folder_goes; } | among "$gone"
}
is_taken() { case $verb$left:$word in *:-* | mv0:*) false ;; esac; }
unless_its_folder_goes() {
  [ "$verb" = rm ] && untracked='--others --directory' || untracked=
  at_top --literal-pathspecs ls-files --cached $untracked -- "$2" | among "$gone" -qv &&
    at_top --literal-pathspecs ls-files -- "$1" | staying
}

# What `git add` or `git commit` would record as deleted, of the $missing files that will be put back.
dropped() {
  case $verb in
    add) LC_ALL=C "$git" add --dry-run "$@" | sed -n "s/^remove '\(.*\)'$/\1/p" ;;
    commit) "$git" commit --dry-run --porcelain -z "$@" | tr '\0' '\n' | sed -n 's/^D. //p' ;;
  esac | among "$missing"
}
unless_its_folder_is_gone() {
  [ ! -f "$top/$1" ] && [ -d "$top/$2" ] && at_top --literal-pathspecs ls-files --deleted -- "$1" | staying
}

# What `git clean` would have to leave, in the midst of what it deletes.
cleaned() {
  before=0
  for word; do
    case $word in -- | --end-of-options) break ;; esac
    case ${word%%e*} in --d* | -n* | -[!-]*n*) return ;; esac
    before=$((before + 1))
  done
  eval "set -- $(those is_before "$@") --dry-run --no-quiet $(those is_after "$@")"
  here=$PWD
  LC_ALL=C "$git" -c core.quotePath=false clean --dry-run "$@" | sed -n 's/^Would remove //p' |
    while IFS= read -r name; do
      case $name in \"*) name=$(unquoted "$name") ;; esac
      staying_in "$here" "$name"
    done
}
is_before() { [ $number -le $before ]; }
is_after() { ! is_before; }
# Git writes a name with a quote, a backslash or a line break as a C string, which printf can read.
unquoted() { printf "./$(printf %s "$1" | LC_ALL=C sed 's/^"//; s/"$//; s/\\"/"/g; s/%/%%/g')"; }

# What the patches of `git am` or `git apply` would change, and may not. Git removes every old file before it
# writes a new one, so a patch that stops half way loses files.
# Standard input is kept in $input, and what other pipes held in the folder $pipes.
patched() {
  IFS='
'
  how= piped= reports= applies= last=
  for word; do
    case $last:$word in
      *:--ab* | *:--con* | *:--sk* | *:--quit | *:--resolved | *:-r | *:--retry | *:--show-* | *:-h | *:--help) return ;;
      *:--allow-empty) [ "$verb" = apply ] || return ;;
      *:--cached) return ;;
      *:--check | *:--stat | *:--numstat | *:--summary) reports=yes ;;
      *:--apply) applies=yes ;;
      -p:* | --d*:* | --e:* | --ex*:* | --inc*:* | *:-p* | *:--d* | *:--e | *:--e=* | *:--ex* | *:--inc*) how=$how$IFS$word ;;
      *:- | *:/dev/stdin | *:/dev/fd/0) piped=yes ;;
    esac
    case $word in *=*) last= ;; *) last=$word ;; esac
  done
  [ -z "$reports" ] || [ -n "$applies" ] || return
  [ -n "$(those is_patch "$@")" ] || piped=yes
  [ -z "$(those copy_pipe "$@")" ] || eval "set -- $(with_copies "$@")"
  eval "set -- $(those is_patch_file "$@")"
  [ -z "$piped" ] || { cat <&9 >"$input"; set -- "$@" "$input"; }
  [ $# != 0 ] && mails=$(mktemp -d "$input.XXXXXX") || return
  if [ "$verb" = am ]; then
    "$git" mailsplit -b -o"$mails" -- "$@" >/dev/null
    set +f
    for mail in "$mails"/*; do "$git" mailinfo /dev/null "$mail.patch" <"$mail" >/dev/null; done
    set -- "$mails"/*.patch
    set -f
    cd "$top"
  fi
  # In reverse, a renamed file is listed by its old name.
  for patch; do
    for way in --no-reverse --reverse; do "$git" apply --numstat -z $way $how -- "$patch"; done
  done | tr '\0' '\n' | cut -f 3- | sort -u | while IFS= read -r name; do
    case $name in "$inside"/*) ;; *) [ "$inside" = . ] || printf '%s\n' "$name" ;; esac
    in_fixed_files if_among "$name"
  done
  rm -r "$mails"
}
is_patch() {
  # The options that take a value. Git accepts the start of a name for the whole.
  case $last in *=*) ;; -[pC] | --[dwp]* | --e | --ex* | --inc* | --em* | --quo* | --resolvem* | --bu*) return 1 ;; esac
  case $word in -* | /dev/stdin | /dev/fd/0) false ;; esac
}
is_patch_file() { is_patch && { [ -f "$word" ] || [ -d "$word" ]; }; }
# A copy is named by its place from the end, which git's own options and an alias don't change.
copy_pipe() { is_patch && [ -p "$word" ] && mkdir -p "$pipes" && cat <"$word" >"$pipes/$left"; }
with_copies() {
  left=$#
  for word; do
    left=$((left - 1))
    if [ -f "$pipes/$left" ]; then printf ' "$pipes/%d"' $left; else printf ' "${%d}"' $(($# - left)); fi
  done
}
if_among() {
  name=$1
  shift
  for fixed; do case $name in "$fixed" | "$fixed"/*) printf '%s\n' "$name" ;; esac; done
}

# What `git restore`, or `git checkout` with paths, would rewrite, and may not.
restored() {
  source= staged= worktree= last=
  for word; do
    case $last:$word in
      -s:* | --source:* | *:--source=*) source=${word#--source=} ;;
      *:-S | *:--staged) staged=HEAD ;;
      *:-W | *:--worktree) worktree=yes ;;
      *:-[bBp] | *:--orphan | *:--patch) return ;;
    esac
    last=$word
  done
  eval "set -- $(those is_restored "$@")"
  [ $# != 0 ] && [ "$last" != -- ] && [ -z "$(commit "$last")" ] || return
  [ -z "$staged" ] || [ -n "$worktree" ] || return
  [ "$verb" = checkout ] && set -- --diff-filter=a "$@" # It removes no file.
  stale=$("$git" -c core.quotePath=false diff --name-only --no-renames ${source:-$staged} "$@") &&
    changed ls-files | among "$stale"
}
is_restored() { case $last:$word in -s:* | --source:*) false ;; *:-- | *:[!-]*) ;; *) false ;; esac; }

# Git knows a worktree by its path, or by the end of that.
if_named() { case $2 in */"${1%/}") echo "$2" ;; *) [ "$1" -ef "$2" ] && echo "$2" ;; esac; }

# Prints the files that are in the way of a git command, or the word for a push that needs the LFS hook.
in_the_way() (
  set -f
  while [ $# -gt 0 ]; do
    case $1 in
      -C) cd "$2" && shift || exit ;;
      -c) shift ;;
      --git-dir=*) export GIT_DIR="${1#*=}" ;;
      --work-tree=*) export GIT_WORK_TREE="${1#*=}" ;;
      -*) ;;
      *) break ;;
    esac
    shift
  done
  verb=$1 options= names= paths=
  [ $# != 0 ] && shift || exit
  case $verb in
    clean) cleaned "$@"; exit ;;
    add | commit) missing=$(each_watched unless_its_folder_is_gone); [ -n "$missing" ] || exit ;;
  esac
  is_ours || exit
  case $verb in
    switch | checkout | reset | merge | rebase | pull | cherry-pick | revert | stash | restore | bisect)
      [ "$inside" != . ] || [ -n "$(in_fixed_files echo)" ] || exit
      # Until git has compared a stand-in with its own version, it would try to replace it.
      "$git" update-index -q --refresh >/dev/null
      case $verb in checkout | restore) restored "$@" ;; esac ;;
    rm | mv) taken "$@"; exit ;;
    add | commit) dropped "$@"; exit ;;
    am | apply) [ "$inside" = . ] && [ -z "$(in_fixed_files echo)" ] || patched "$@"; exit ;;
    sparse-checkout)
      case $1 in set | add | init | reapply | disable) [ "$inside" = . ] || echo "everything outside $inside" ;; esac
      exit ;;
    worktree)
      case $1 in remove | move) shift ;; *) exit ;; esac
      for word; do case $word in -*) ;; *) each_worktree if_named "$word"; exit ;; esac; done
      exit ;;
    push)
      [ -d "$("$git" rev-parse --git-common-dir)/lfs/objects" ] &&
        ! [ -e "$("$git" rev-parse --git-path hooks/pre-push)" ] && echo "$lfs_hooks"
      exit ;;
    *)
      # An alias that runs a shell begins with !, and so names no command and no other alias.
      [ ${depth:=0} -lt 5 ] && words=$("$git" config "alias.$verb") || exit
      depth=$((depth + 1))
      in_the_way $words "$@"
      exit ;;
  esac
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
      [ "$verb" = switch ] && has --orphan && changed ls-files
      if has -f || has --force || has --discard-changes; then differ HEAD; fi ;;
    bisect)
      case $1 in start | good | bad | old | new) shift ;; *) exit ;; esac
      has --no-checkout || for name; do differ HEAD "$(commit "$name")"; done ;;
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
        push | save)
          [ "$1" = push ] && [ $# -gt 1 ] && exit
          differ HEAD
          if has -a || has --all; then changed ls-files --others
          elif has -u || has --include-untracked; then changed ls-files --others --exclude-standard; fi ;;
        pop | apply) differ "$which^" "$which" ;;
      esac ;;
  esac
)

# Scripts run these by the hundred.
case $1 in status | diff | log | show | config | rev-parse | rev-list | ls-files | cat-file) exec "$git" "$@" ;; esac
input=/dev/shm/dsh-git-input.$$ pipes=/dev/shm/dsh-git-pipes.$$
files=$(in_the_way "$@" 2>/dev/null 9<&0 </dev/null | sed -n 1,5p)
[ -f "$input" ] && exec <"$input" && rm "$input"
if [ -d "$pipes" ]; then
  trap 'rm -r "$pipes"' EXIT
  eval "set -- $(with_copies "$@")"
  [ -n "$files" ] || { "$git" "$@"; exit; }
fi
[ -z "$files" ] && exec "$git" "$@"
[ "$files" = "$lfs_hooks" ] && exec "$git" -c core.hooksPath="$lfs_hooks" "$@"
echo "dsh-sandbox: git did not start, because it would change files that are protected here:" $files >&2
exit 1
