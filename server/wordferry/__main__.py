"""`python -m wordferry`."""

from wordferry.cli.main import main

raise SystemExit(main())
