#!/bin/sh
# anvil's pre-push guard. This repository holds unfixed bugs, so it goes only to a URL that you have
# named private. git passes the remote's name, and the URL after every rewrite.
url=${2-}
private() {
	git config "$1" --includes --get-all anvil.privateRemote 2>/dev/null | grep -Fxq -e "$url"
}
case $url in
'' | *'
'*) ;; # grep would take each line for a URL
*) if private --local || private --global; then exit 0; fi ;;
esac
cat >&2 <<END
anvil: push refused: this workspace holds unfixed bugs, and you have not named the URL of ${1-the remote} private
hint: if only people under the embargo can read it, run \`anvil embargo allow ${1-REMOTE}\`
END
exit 1
