from pipeline.cli import main as main
