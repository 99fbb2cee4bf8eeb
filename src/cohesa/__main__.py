"""`python -m cohesa`"""

import sys

from cohesa.cli import main

sys.exit(main())
