// Small programs that stand first on a check's PATH, under the names of the real ones.

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** Each shim leaves the PATH before it starts the real program. A version manager would otherwise find it again. */
const shim = (scratch: string, body: string): string => `#!/bin/sh
shims=${quoted(`${scratch}/bin`)}
rest=":$PATH:"
while :; do
  case $rest in *":$shims:"*) rest="\${rest%%":$shims:"*}:\${rest#*":$shims:"}" ;; *) break ;; esac
done
rest=\${rest#:}
PATH=\${rest%:}
${body}
exec "\${0##*/}" "$@"
`;

/** Puts the hook back for a command that sets its own `NODE_OPTIONS`, and takes it out where Node may not read it. */
export const nodeShim = (scratch: string, preload: string): string =>
  shim(
    scratch,
    `preload=${quoted(preload)}
case $NODE_OPTIONS in *"$preload"*) ;; *) export NODE_OPTIONS="\${NODE_OPTIONS:+$NODE_OPTIONS }$preload" ;; esac
case " $* $NODE_OPTIONS " in *" --permission "* | *" --experimental-permission "*)
  NODE_OPTIONS="\${NODE_OPTIONS%%"$preload"*}\${NODE_OPTIONS#*"$preload"}" ;;
esac`,
  );

/** Puts the hook back for a command that sets its own `PYTHONPATH`. */
export const pythonShim = (scratch: string): string =>
  shim(
    scratch,
    `hooks=${quoted(`${scratch}/python`)}
case $PYTHONPATH in "$hooks" | "$hooks":*) ;; *) export PYTHONPATH="$hooks\${PYTHONPATH:+:$PYTHONPATH}" ;; esac`,
  );

/** Hands a command that may run tests to the recorder. */
export const recordingShim = (scratch: string, node: string): string =>
  shim(
    scratch,
    `case "\${0##*/} $* " in mvn* | ctest* | *" test "* | "cargo t "*)
  ESPALIER_NODE_OPTIONS=$NODE_OPTIONS NODE_OPTIONS= exec ${quoted(node)} ${quoted(`${scratch}/recorder.cjs`)} "\${0##*/}" "$@" ;;
esac`,
  );
