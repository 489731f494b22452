# The change under review: what is uncommitted, or else the branch, or else the last commit; and new files.
git rev-parse --git-dir >/dev/null 2>&1 || exit 0
changed() { git -c core.fsmonitor=false --no-optional-locks diff --no-color --no-ext-diff --no-textconv "$@" 2>/dev/null; }
# Every name comes first, since a long diff loses its middle.
show() {
    [ -n "$(changed --name-only "$2" | head -n 1)" ] || return
    echo "$1"
    changed --stat=200 --stat-graph-width=5 "$2"
    changed "$2" -- ':/' ':/!*.lock' ':/!*-lock.json' ':/!*-lock.yaml' ':/!*go.sum'
    return 0
}
new=$(git -c core.fsmonitor=false -c core.quotePath=false ls-files --others --exclude-standard | head -n 100)
[ -z "$new" ] || printf 'Files that git does not track:\n%s\n' "$new"
show 'Uncommitted:' HEAD || show 'Staged:' --cached ||
    show 'The branch, against origin/HEAD:' origin/HEAD...HEAD ||
    show 'The branch, against main:' main...HEAD || show 'The branch, against master:' master...HEAD ||
    [ -n "$new" ] || show 'The last commit:' HEAD~..HEAD
printf '%s\n' "$new" | while IFS= read -r file; do
    # These are likely to be untracked because they hold secrets.
    case /$file in
    / | */.env* | *.env | *.pem | *.key | */id_rsa | */id_ed25519 | */.netrc | */.npmrc) ;;
    *) changed --no-index -- /dev/null "$file" ;;
    esac
done
exit 0
