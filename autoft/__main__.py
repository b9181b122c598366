from autoft.cli.main import main

raise SystemExit(main())
