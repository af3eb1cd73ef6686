"""`python -m apercu`."""

from apercu.cli import main

raise SystemExit(main())
