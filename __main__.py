from wl1lab.pipeline.cli import main

main()
