from legged_rl.cli import main

raise SystemExit(main())
