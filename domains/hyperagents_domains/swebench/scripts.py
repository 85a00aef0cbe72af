"""The shell scripts that run in a row's containers, in its repository."""

PATCH, SCRIPT, LOG = "/tmp/patch.diff", "/eval.sh", "/tmp/eval.log"
START = "refs/start"
"""A ref to the commit that the agent starts from, since the agent may move HEAD by committing."""

# A new .git with only what HEAD can reach. Branches, tags, reflogs and loose objects may all hold the later fix.
REMOVE_LATER_HISTORY = f"""
set -e
head=$(git rev-parse --verify HEAD)
new=$(mktemp -d -p .) # git moves a finished pack into place, which fails if /tmp is another file system
git init -q "$new"
git for-each-ref --merged HEAD --format='%(objectname) %(refname)' refs/tags >"$new/.git/packed-refs"
(echo "$head"; cut -d ' ' -f 1 "$new/.git/packed-refs") | git pack-objects -q --revs "$new/.git/objects/pack/pack"
[ ! -f .git/shallow ] || cp .git/shallow "$new/.git/"
find . -path "$new" -prune -o -name .git -prune -exec rm -rf {{}} +
mv "$new/.git" .git
rmdir "$new"
git update-ref HEAD "$head"
git config user.name agent
git config user.email agent@localhost
git reset -q
git add -A
git diff --cached --quiet || git commit -q --no-verify -m 'What the image had not committed'
git update-ref {START} HEAD
"""

# Takes the commit that the agent started from.
TAKE_PATCH = f"""
set -e
rm -rf {PATCH} .git/index.lock
git add -A
git -c core.quotePath=true diff --cached --binary --no-color --no-ext-diff --no-textconv \
  --src-prefix=a/ --dst-prefix=b/ "$1" >{PATCH}
"""

# Tries the same commands as the swebench harness, in the same order.
APPLY_PATCH = f"""
git apply --verbose {PATCH} && exit
for way in 'git apply --verbose --3way' 'git apply --verbose --reject' 'patch --batch --forward --fuzz=5 -p1 -i'; do
  git checkout -- .
  git clean -fd
  $way {PATCH} && exit
done
git apply --check --reverse {PATCH}
"""

# The script marks its test output on standard error, so both streams go to one file.
RUN_TESTS = f"exec bash {SCRIPT} >{LOG} 2>&1"
