import sys

from earwire.cli import main

sys.exit(main())
