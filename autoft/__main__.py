from autoft.commands.cli import main

raise SystemExit(main())
