# Sourced by the scripts that install pinned programs.

# The same choice as Go's os.UserCacheDir, by which the tests find them.
case $(uname -s) in
Darwin) cache=$HOME/Library/Caches ;;
*) cache=${XDG_CACHE_HOME:-$HOME/.cache} ;;
esac
pinned=${CORDON_E2E_AGENTS:-$cache/cordon-e2e}

# install PINS FOLDER [COMMAND...] runs COMMAND in FOLDER once the packages are there.
install() (
	pins=$1 folder=$2
	shift 2
	if cmp -s "$pins" "$folder/installed.json" && [ -d "$folder/node_modules" ]; then
		exit 0
	fi
	if ! command -v npm >/dev/null; then
		echo "the end-to-end tests need npm and Node.js 20 or later" >&2
		exit 1
	fi

	echo "installing what $pins pins into $folder"
	mkdir -p "$folder"
	rm -f "$folder/installed.json"
	cp "$pins" "$folder/package.json"
	cd "$folder"
	npm install --ignore-scripts --no-package-lock --no-audit --no-fund
	"$@"
	cp package.json installed.json
)

# install_python PINS FOLDER puts the packages where PYTHONPATH=FOLDER finds them.
install_python() (
	pins=$1 folder=$2
	if cmp -s "$pins" "$folder/installed.txt"; then
		exit 0
	fi

	echo "installing what $pins pins into $folder" >&2
	rm -rf "$folder"
	# Python compiles the few modules that get used; pip would compile thousands.
	pip3 install --quiet --disable-pip-version-check --no-compile --only-binary :all: --target "$folder" -r "$pins"
	cp "$pins" "$folder/installed.txt"
)
