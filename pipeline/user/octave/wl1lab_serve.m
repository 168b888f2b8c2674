function wl1lab_serve(scratch)
  % Answer a request for each line of input. Octave's own prompt would look at every folder of the
  % path each time, which takes longer than all the rest.
  prompt = PS1();
  while ! isempty(builtin("input", prompt, "s"))
    answer(scratch);
  end
end

function answer(scratch)
  % Make the call that scratch/request.mat describes, and write scratch/reply.mat.
  request = load([scratch "/request.mat"]);
  numbers = num2cell(request.numbers);
  [seed, count, afresh] = numbers{:};
  if afresh || ! strcmp(pwd(), request.folder)
    cd(request.folder);
  end
  if afresh  % Another folder may have had files of the same names.
    clear -functions;
  end
  paths = path();
  warnings = warning();
  try
    nargin(request.name);  % Read the file now, outside the timing.
    % Equal states would make the generators' numbers depend on each other.
    builtin("rand", "twister", [seed 1]);
    builtin("randn", "twister", [seed 2]);
    builtin("rande", "twister", [seed 3]);
    builtin("randg", "twister", [seed 4]);
    builtin("randp", "twister", [seed 5]);
    outputs = cell(1, count);
    start = tic();
    [outputs{:}] = feval(request.name, request.inputs{:});
    reply.seconds = toc(start);
    [reply.names, reply.values] = unpacked(outputs);
  catch problem
    places = arrayfun(@(at) sprintf("%d %s\n", at.line, at.file), problem.stack, "UniformOutput", 0);
    reply = struct("message", bytes(problem.message), "places", bytes([places{:}]));
  end

  % Leave nothing for the next call to find.
  clear -global;
  evalin("base", "clear -variables");
  if ! isempty(request.stateful)
    clear("-functions", strsplit(request.stateful){:});
  end
  fclose("all");
  forget_settings();
  warning("on", "all");
  warning(warnings);
  lasterr("");
  lastwarn("");
  if ! strcmp(path(), paths)
    path(paths);
  end
  save("-v6", [scratch "/reply.mat"], "-struct", "reply");
end

function forget_settings()
  % Put the environment's variables back, the latest change first, and drop all application data.
  kept = getappdata(0);
  if isfield(kept, "wl1lab_environment")
    for change = kept.wl1lab_environment
      if isempty(change{2})
        builtin("unsetenv", change{1});
      else
        builtin("setenv", change{:});
      end
    end
  end
  if isstruct(kept) && numfields(kept)
    rmappdata(0, fieldnames(kept){:});
  end
end

function [names, values] = unpacked(outputs)
  % A value for each output, or for each field of one. A name is a place, as in "2" or "2.field".
  names = "";
  values = {};
  for place = 1:numel(outputs)
    output = outputs{place};
    if isstruct(output) && isscalar(output)
      for [value, field] = output
        names = [names sprintf("%d.%s:%s\n", place, field, class(value))];
        values{end + 1} = plain(value);
      end
    else
      names = [names sprintf("%d:%s\n", place, class(output))];
      values{end + 1} = plain(output);
    end
  end
  names = bytes(names);
end

function value = plain(value)
  if isnumeric(value) || islogical(value)
    value = double(full(value));
  else
    value = [];
  end
end

function value = bytes(text)
  value = uint8([text " "]);
end
