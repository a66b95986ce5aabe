from wordferry_client import WarningCode


def codes(result):
    return {WarningCode.Name(w.code).removeprefix("WARNING_CODE_") for w in result.warnings}
