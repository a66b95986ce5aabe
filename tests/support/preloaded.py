"""Runs a command in a fork of a process that has done its imports, which are most of its time.

The command is still a process of its own, with its own streams, folder, variables and exit.
"""

import gc
import json
import os
import runpy
import socket
import subprocess
import sys
import tempfile
from importlib import import_module
from queue import Empty, SimpleQueue

_IMPORTS = {
    "client": ["wordferry.cli.translate", "wordferry.cli.align", "wordferry.library"],
    "torch": ["wordferry_export.bundle", "wordferry_export.train.run", "torch._dynamo"],
}
_IDLE = {kind: SimpleQueue() for kind in _IMPORTS}


def run(arguments, stdin, env, cwd):
    """The exit code, the output and the errors."""
    neural = arguments[:1] == ["train"] and not {"aligner", "phrase"} & {*arguments[1:2]}
    kind = "torch" if neural or arguments[:1] in (["export"], ["attention"]) else "client"
    try:
        parent, process = _IDLE[kind].get_nowait()
    except Empty:
        parent, child = socket.socketpair()
        with child:
            command = [sys.executable, "-P", __file__, kind]
            process = subprocess.Popen(command, stdin=child)
    request = json.dumps([arguments, env, str(cwd or os.getcwd())]).encode()  # noqa: PTH109
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        reading, writing = os.pipe()
        socket.send_fds(parent, [b"%9d" % len(request)], [reading, out.fileno(), errors.fileno()])
        os.close(reading)
        parent.sendall(request)
        try:
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(stdin)
        except BrokenPipeError:  # it has no use for the rest
            pass
        code = int(parent.recv(16))
        _IDLE[kind].put((parent, process))
        return code, *(file.seek(0) or file.read() for file in (out, errors))


def _next_command(connection):
    """Returns only in a child. The parent ends with its connection."""
    while (received := socket.recv_fds(connection, 9, 3))[0]:
        request, streams = connection.recv(int(received[0]), socket.MSG_WAITALL), received[1]
        if not (child := os.fork()):
            return json.loads(request), streams
        for stream in streams:
            os.close(stream)
        connection.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def _main():
    os.environ["GRPC_VERBOSITY"] = "NONE"  # as the command has it before its imports
    for name in _IMPORTS[sys.argv[1]]:
        import_module(name)
    gc.freeze()
    with socket.socket(fileno=os.dup(0)) as connection:
        (sys.argv[1:], env, cwd), streams = _next_command(connection)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    runpy.run_module("wordferry", run_name="__main__")


if __name__ == "__main__":
    _main()
