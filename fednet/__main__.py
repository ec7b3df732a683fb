import sys

from fednet.cli.main import main

sys.exit(main())
