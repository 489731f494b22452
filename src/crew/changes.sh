# The change under review: what is uncommitted, or else the branch, or else the last commit.
git rev-parse --git-dir >/dev/null 2>&1 || exit 0
changed() { git -c core.fsmonitor=false --no-optional-locks diff --no-color --no-ext-diff --no-textconv "$@" 2>/dev/null; }
uncommitted() {
    changed HEAD || changed --cached
    git -c core.fsmonitor=false -c core.quotePath=false ls-files --others --exclude-standard | head -n 100 |
        while IFS= read -r file; do changed --no-index -- /dev/null "$file"; done
}
if [ -n "$(uncommitted | head -n 1)" ]; then
    uncommitted
elif [ -n "$(changed --name-only origin/HEAD...HEAD)" ]; then
    echo "Nothing is uncommitted. This is the branch, against origin/HEAD:"
    changed origin/HEAD...HEAD
elif [ -n "$(changed --name-only HEAD~ HEAD)" ]; then
    echo "Nothing is uncommitted. This is the last commit:"
    changed HEAD~ HEAD
fi
exit 0
