# Runs pnpm where the user's store cannot be overlaid, so that it must use a
# private one. pnpm refuses to change a project that names another store, so the
# project names the private store for as long as pnpm is changing it.
# Cordon sets user_store and private_store above.

here=${0%/*}
pnpm=
set -f
IFS=:
for dir in $PATH; do
	if [ -f "$dir/pnpm" ] && [ -x "$dir/pnpm" ] && ! [ "$dir/pnpm" -ef "$0" ]; then
		pnpm=$dir/pnpm
		break
	fi
done
unset IFS
if [ -z "$pnpm" ]; then
	echo "pnpm: not found" >&2
	exit 127
fi

project=. previous= installs=
for word; do
	case $previous in -C | --dir) project=$word ;; esac
	case $word in
	--dir=*) project=${word#*=} ;;
	run | exec | dlx | --) [ "$installs" ] || break ;;
	install | i | ci | install-test | it | add | remove | rm | uninstall | un | update | up | upgrade | link | ln | unlink | \
		prune | dedupe | rebuild | rb | fetch | patch | patch-commit | patch-remove | approve-builds) installs=yes ;;
	esac
	previous=$word
done
if [ -z "$installs" ] || ! project=$(CDPATH= cd -P -- "$project" 2>/dev/null && pwd); then
	exec "$pnpm" "$@"
fi

root=$project
until [ -z "$root" ] || [ -f "$root/pnpm-lock.yaml" ] || [ -f "$root/pnpm-workspace.yaml" ]; do
	root=${root%/*}
done
root=${root:-$project}

# rename_store FROM TO keeps each record's time, by which build tools judge.
rename_store() {
	for record in "$root/node_modules/.modules.yaml" "$root/node_modules/.pnpm-workspace-state-v1.json"; do
		grep -qsF "$1/" "$record" || continue
		FROM=$1/ TO=$2/ awk '
			at = index($0, ENVIRON["FROM"]) { $0 = substr($0, 1, at - 1) ENVIRON["TO"] substr($0, at + length(ENVIRON["FROM"])) }
			{ printf "%s%s", separator, $0; separator = "\n" }' "$record" >"$record.$$" &&
			{ [ "$(tail -c 1 "$record")" ] || echo >>"$record.$$"; } &&
			touch -r "$record" "$record.$$" && mv -f "$record.$$" "$record"
	done
}

# Without Python, the packages are downloaded again.
python3 -I "$here/../seed.py" "$root" "$user_store" "$private_store" </dev/null 2>/dev/null

trap : HUP INT TERM # put off until pnpm has ended
rename_store "$user_store" "$private_store"
"$pnpm" "$@"
status=$?
rename_store "$private_store" "$user_store"
exit $status
